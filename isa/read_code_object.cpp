// Reads a linked code object of version 4, 5 or 6. Nothing in the file is trusted: every range is checked
// before it is read, and tables may not share bytes, so that time and memory stay in proportion to the file.
#include "isa/code_object.hpp"
#include "isa/describe.hpp"
#include "isa/elf.hpp"
#include "isa/metadata.hpp"
#include "lib/fail.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

namespace roller::isa {
namespace {

using Bytes = std::span<const uint8_t>;

Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what) {
    if (offset > bytes.size() || size > bytes.size() - offset)
        fail<CodeObjectError>(
            "the code object is truncated or corrupt: {} takes {} bytes at offset {}, of {}", what, size,
            offset, bytes.size());
    return bytes.subspan(offset, size);
}

template <class Record>
std::vector<Record> recordsIn(Bytes bytes) {
    std::vector<Record> records(bytes.size() / sizeof(Record));
    std::copy_n(bytes.data(), records.size() * sizeof(Record), reinterpret_cast<uint8_t*>(records.data()));
    return records;
}

template <class Record>
std::vector<Record> recordsAt(Bytes bytes, uint64_t offset, uint16_t count, std::string_view what) {
    return recordsIn<Record>(slice(bytes, offset, count * sizeof(Record), what));
}

/// Up to the first zero byte.
std::string_view textIn(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()),
            static_cast<size_t>(std::ranges::find(bytes, 0) - bytes.begin())};
}

class Reader {
public:
    explicit Reader(Bytes file) : file_(file), unclaimed_(file.size()) {}

    CodeObject run() && {
        readHeader();
        loadSegments();
        sections_ =
            recordsAt<Elf64_Shdr>(file_, header_.e_shoff, header_.e_shnum, "the section header table");
        for (const Elf64_Shdr& section : sections_) {
            if (section.sh_type == SHT_NOTE)
                readNotes(claim(section, "a note section"));
            else if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC) != 0)
                readRelocations(section);
        }
        if (!hasMetadata_)
            fail<CodeObjectError>("the code object has no AMDGPU metadata note");
        readKernels();
        return std::move(result_);
    }

private:
    void readHeader() {
        const std::string_view start = textIn(file_.first(std::min<size_t>(file_.size(), 32)));
        if (start.starts_with("__CLANG_OFFLOAD_BUNDLE__") || start.starts_with("CCOB"))
            fail<CodeObjectError>(
                "this is an offload bundle, not a code object: compile with --no-gpu-bundle-output");
        if (!start.starts_with(ELFMAG))
            fail<CodeObjectError>("this is not a code object: its {} bytes do not start as an ELF file",
                                  file_.size());
        header_ = recordsAt<Elf64_Ehdr>(file_, 0, 1, "the ELF header")[0];
        if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB ||
            header_.e_machine != EM_AMDGPU || header_.e_ident[EI_OSABI] != elf::hsaAbi)
            fail<CodeObjectError>(
                "this ELF file (machine {}, OS ABI {}) is not a 64-bit AMDGPU HSA code object",
                header_.e_machine, header_.e_ident[EI_OSABI]);
        if (header_.e_type != ET_DYN)
            fail<CodeObjectError>("the code object has ELF type {}, so is not linked: use `ld.lld -shared`",
                                  header_.e_type);
        if (header_.e_phentsize != sizeof(Elf64_Phdr) || header_.e_shentsize != sizeof(Elf64_Shdr))
            fail<CodeObjectError>(
                "the code object's program and section headers take {} and {} bytes, not 56 and 64",
                header_.e_phentsize, header_.e_shentsize);

        result_.version = header_.e_ident[EI_ABIVERSION] + elf::versionMinusAbiVersion;
        if (result_.version < 4 || result_.version > 6)
            fail<CodeObjectError>("the code object has version {}; roller reads 4, 5 and 6", result_.version);
        const auto* machine = std::ranges::find(elf::machines, header_.e_flags & 0xFF);
        if (machine == elf::machines.end())
            fail<TargetError>(
                "the code object is for GPU number {:#x}; roller knows gfx90a, gfx942 and gfx950",
                header_.e_flags & 0xFF);
        result_.target = allTargets[machine - elf::machines.begin()];
        result_.xnackPossible = (header_.e_flags >> elf::xnackShift & 1) != 0;
        result_.sramEccPossible = (header_.e_flags >> elf::sramEccShift & 1) != 0;
    }

    void loadSegments() {
        std::vector<uint8_t>& image = result_.image;
        for (const auto& segment :
             recordsAt<Elf64_Phdr>(file_, header_.e_phoff, header_.e_phnum, "the program header table")) {
            if (segment.p_type != PT_LOAD)
                continue;
            const Bytes content = slice(file_, segment.p_offset, segment.p_filesz, "a segment");
            if (segment.p_vaddr < image.size() || segment.p_filesz > segment.p_memsz)
                fail<CodeObjectError>(
                    "the code object's segment at {:#x} is out of order, or smaller than its content",
                    segment.p_vaddr);
            if (segment.p_vaddr > maxImageBytes || segment.p_memsz > maxImageBytes - segment.p_vaddr)
                fail<LimitError>(
                    "the code object has a segment of {} bytes at {:#x}; an image may take {} MiB",
                    segment.p_memsz, segment.p_vaddr, maxImageBytes >> 20);
            image.resize(segment.p_vaddr + segment.p_memsz);
            std::ranges::copy(content, image.data() + segment.p_vaddr);
            result_.segments.push_back({segment.p_vaddr, segment.p_memsz, (segment.p_flags & PF_W) != 0,
                                        (segment.p_flags & PF_X) != 0});
        }
    }

    Bytes claim(const Elf64_Shdr& section, std::string_view what) {
        const Bytes content = slice(file_, section.sh_offset, section.sh_size, what);
        if (content.size() > unclaimed_)
            fail<CodeObjectError>("the code object is corrupt: {} overlaps other sections", what);
        unclaimed_ -= content.size();
        return content;
    }

    Bytes linkedContent(const Elf64_Shdr& section) const {
        if (section.sh_link >= sections_.size())
            fail<CodeObjectError>("the code object refers to section {}, but has {}", section.sh_link,
                                  sections_.size());
        const Elf64_Shdr& linked = sections_[section.sh_link];
        return slice(file_, linked.sh_offset, linked.sh_size, "a symbol or string table");
    }

    void readNotes(Bytes notes) {
        for (uint64_t offset = 0; offset < notes.size();) {
            const auto header = recordsAt<Elf64_Nhdr>(notes, offset, 1, "a note's header")[0];
            const std::string_view owner =
                textIn(slice(notes, offset + sizeof header, header.n_namesz, "a note's owner"));
            offset = elf::alignUp(offset + sizeof header + header.n_namesz, 4);
            const Bytes content = slice(notes, offset, header.n_descsz, "a note");
            offset = elf::alignUp(offset + header.n_descsz, 4);
            if (owner == metadataOwner && header.n_type == metadataType) {
                hasMetadata_ = true;
                std::ranges::move(unpackMetadata(content), std::back_inserter(metadata_));
            } else {
                result_.notes.push_back(
                    {std::string(owner), header.n_type, {content.begin(), content.end()}});
            }
        }
    }

    void readRelocations(const Elf64_Shdr& section) {
        for (const auto& relocation : recordsIn<Elf64_Rela>(claim(section, "a relocation table"))) {
            const uint64_t type = ELF64_R_TYPE(relocation.r_info),
                           symbolIndex = ELF64_R_SYM(relocation.r_info);
            auto value = static_cast<uint64_t>(relocation.r_addend);
            if (type == elf::absolute64) {
                const auto symbol = recordsAt<Elf64_Sym>(linkedContent(section),
                                                         symbolIndex * sizeof(Elf64_Sym), 1, "a symbol")[0];
                if (symbol.st_shndx == SHN_UNDEF)
                    fail<CodeObjectError>("the code object needs its dynamic symbol {} from elsewhere",
                                          symbolIndex);
                value += symbol.st_value;
            } else if (type != elf::relative64) {
                fail<CodeObjectError>("the code object has a relocation of type {}; roller applies 3 and 13",
                                      type);
            }
            slice(result_.image, relocation.r_offset, 8, "a relocation");
            result_.relocations.push_back({relocation.r_offset, value});
        }
    }

    /// A stripped object has only its dynamic symbols.
    const Elf64_Shdr& symbolTable() const {
        for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM})
            if (const auto found = std::ranges::find(sections_, type, &Elf64_Shdr::sh_type);
                found != sections_.end())
                return *found;
        fail<CodeObjectError>("the code object has no symbol table");
    }

    void readKernels() {
        std::map<std::string_view, std::optional<uint64_t>> descriptors;
        size_t longestName = 0;
        for (const KernelMetadata& entry : metadata_) {
            if (!descriptors.try_emplace(entry.descriptorSymbol).second)
                fail<CodeObjectError>("two of the code object's kernels have the symbol {:?}",
                                      entry.descriptorSymbol);
            longestName = std::max(longestName, entry.descriptorSymbol.size());
        }

        const Elf64_Shdr& table = symbolTable();
        const Bytes strings = linkedContent(table);
        for (const auto& symbol : recordsIn<Elf64_Sym>(claim(table, "the symbol table"))) {
            if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0)
                functionSizes_[symbol.st_value] = symbol.st_size;
            if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_name >= strings.size())
                continue;
            const Bytes name =
                strings.subspan(symbol.st_name, std::min(longestName + 1, strings.size() - symbol.st_name));
            if (const auto found = descriptors.find(textIn(name)); found != descriptors.end())
                found->second = symbol.st_value;
        }

        for (KernelMetadata& entry : metadata_) {
            const std::optional<uint64_t> address = descriptors[entry.descriptorSymbol];
            if (!address)
                fail<CodeObjectError>("the code object lacks {:?}, the descriptor of kernel {:?}",
                                      entry.descriptorSymbol, entry.kernel.name);
            locate(entry.kernel, *address);
            result_.kernels.push_back(std::move(entry.kernel));
        }
        for (const KernelInfo& kernel : result_.kernels)
            functionSizes_.erase(kernel.entry);
        for (const auto& [address, size] : functionSizes_)
            result_.functions.push_back(address);
    }

    void locate(KernelInfo& kernel, uint64_t address) const {
        const Bytes bytes = slice(result_.image, address, Descriptor::size, "a kernel descriptor");
        kernel.descriptorAddress = address;
        kernel.descriptor = unpackDescriptor(bytes.first<Descriptor::size>());
        kernel.entry = address + static_cast<uint64_t>(kernel.descriptor.entryOffset);
        const Segment* segment = result_.segmentAt(kernel.entry);
        if (segment == nullptr || !segment->executable)
            fail<CodeObjectError>("kernel {:?} starts at {:#x}, outside the code", kernel.name, kernel.entry);
        if (address % Descriptor::size != 0 || kernel.entry % entryAlignment != 0)
            fail<CodeObjectError>("kernel {:?} has its descriptor at {:#x} and starts at {:#x}; they must be "
                                  "multiples of 64 and 256",
                                  kernel.name, address, kernel.entry);
        if (kernel.descriptor.workitemIds > 3)
            fail<CodeObjectError>("kernel {:?} asks for 4 work-item ids; there are 3", kernel.name);

        const uint64_t rest = segment->address + segment->size - kernel.entry;
        const auto function = functionSizes_.find(kernel.entry);
        kernel.codeBytes = function == functionSizes_.end() ? rest : function->second;
        if (kernel.codeBytes > rest)
            fail<CodeObjectError>("kernel {:?} has {} bytes of code, but its segment ends after {}",
                                  kernel.name, kernel.codeBytes, rest);
    }

    Bytes file_;
    uint64_t unclaimed_;
    Elf64_Ehdr header_{};
    std::vector<Elf64_Shdr> sections_;
    bool hasMetadata_ = false;
    std::vector<KernelMetadata> metadata_;
    std::map<uint64_t, uint64_t> functionSizes_;
    CodeObject result_;
};

} // namespace

const KernelInfo* CodeObject::find(std::string_view name) const {
    const auto found = std::ranges::find(kernels, name, &KernelInfo::name);
    return found == kernels.end() ? nullptr : &*found;
}

const Segment* CodeObject::segmentAt(uint64_t address) const {
    const auto after = std::ranges::upper_bound(segments, address, {}, &Segment::address);
    if (after == segments.begin() || address - std::prev(after)->address >= std::prev(after)->size)
        return nullptr;
    return &*std::prev(after);
}

CodeObject readCodeObject(std::span<const uint8_t> bytes) {
    return Reader(bytes).run();
}

} // namespace roller::isa
