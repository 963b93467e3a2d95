// Writes a version 5 code object, laid out as ld.lld lays one out:
//
//     headers .note .dynsym .hash .dynstr .rodata | .text | .dynamic | .symtab .strtab .shstrtab, section
//     headers read-only                                    execute  writable   not loaded
//
// ROCr's loader reads .symtab, and comgr .dynsym. HIP is given no length and takes it from the section
// headers, so they come last.
#include "isa/code_object.hpp"
#include "isa/describe.hpp"
#include "isa/elf.hpp"
#include "isa/metadata.hpp"

#include <algorithm>

namespace roller::isa {
namespace {

using Bytes = std::vector<uint8_t>;
using elf::alignUp;

constexpr uint64_t pageSize = 0x1000;
constexpr uint32_t version = 5, programHeaderCount = 6;

enum SectionIndex : uint16_t {
    Null,
    Notes,
    DynSym,
    Hash,
    DynStr,
    RoData,
    Text,
    Dynamic,
    SymTab,
    StrTab,
    ShStrTab,
    SectionCount
};

struct SectionKind {
    std::string_view name;
    uint32_t type;
    uint64_t flags, alignment;
    uint64_t page = 0; ///< address minus file offset, in pages, so that no page has two permissions
    uint32_t link = 0, entrySize = 0;
};

constexpr std::array<SectionKind, SectionCount> sectionKinds{{
    {"", SHT_NULL, 0, 0},
    {".note", SHT_NOTE, SHF_ALLOC, 4},
    {".dynsym", SHT_DYNSYM, SHF_ALLOC, 8, 0, DynStr, sizeof(Elf64_Sym)},
    {".hash", SHT_HASH, SHF_ALLOC, 4, 0, DynSym, 4},
    {".dynstr", SHT_STRTAB, SHF_ALLOC, 1},
    {".rodata", SHT_PROGBITS, SHF_ALLOC, Descriptor::size},
    {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, entryAlignment, 1},
    {".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, 8, 2, DynStr, sizeof(Elf64_Dyn)},
    {".symtab", SHT_SYMTAB, 0, 8, 0, StrTab, sizeof(Elf64_Sym)},
    {".strtab", SHT_STRTAB, 0, 1},
    {".shstrtab", SHT_STRTAB, 0, 1},
}};

template <class Range>
auto bytesOf(const Range& range) {
    return std::span(reinterpret_cast<const uint8_t*>(std::data(range)),
                     std::size(range) * sizeof(*std::data(range)));
}

void appendPadded(Bytes& bytes, std::span<const uint8_t> content, size_t terminator = 0) {
    bytes.insert(bytes.end(), content.begin(), content.end());
    bytes.resize(alignUp(bytes.size() + terminator, 4));
}

void appendNote(Bytes& bytes, std::string_view owner, uint32_t type, std::span<const uint8_t> content) {
    const std::array header{static_cast<uint32_t>(owner.size() + 1), static_cast<uint32_t>(content.size()),
                            type};
    appendPadded(bytes, bytesOf(header));
    appendPadded(bytes, bytesOf(owner), 1);
    appendPadded(bytes, content);
}

uint32_t appendString(std::string& table, std::string_view text) {
    const auto offset = static_cast<uint32_t>(table.size());
    table.append(text).push_back('\0');
    return offset;
}

uint32_t systemVHash(std::string_view name) {
    uint32_t hash = 0;
    for (const char character : name) {
        hash = (hash << 4) + static_cast<uint8_t>(character);
        hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
    }
    return hash;
}

class Writer {
public:
    Writer(std::span<const Kernel> kernels, Target target, std::span<const Note> notes)
        : target_(target), kernels_(describe(kernels, target)) {
        appendNote(notes_, metadataOwner, metadataType, packMetadata(kernels_, target));
        for (const Note& note : notes)
            appendNote(notes_, note.owner, note.type, note.bytes);
        for (size_t index = 0; index < kernels.size(); ++index)
            addKernel(kernels[index], index);
    }

    Bytes run() && {
        const std::vector<uint32_t> hash = hashTable();
        std::string sectionNames;
        for (size_t index = 0; index < SectionCount; ++index)
            sections_[index].sh_name = appendString(sectionNames, sectionKinds[index].name);

        const size_t symbolBytes = bytesOf(symbols_).size();
        layOut({0, notes_.size(), symbolBytes, bytesOf(hash).size(), strings_.size(),
                kernels_.size() * Descriptor::size, textBytes_ + 4 * paddingWords, sizeof dynamicEntries(),
                symbolBytes, strings_.size(), sectionNames.size()});
        for (Elf64_Sym& symbol : symbols_)
            symbol.st_value += sections_[symbol.st_shndx].sh_addr;

        put(Notes, notes_);
        put(Hash, hash);
        put(Dynamic, dynamicEntries());
        put(ShStrTab, sectionNames);
        for (const SectionIndex table : {DynSym, SymTab}) {
            put(table, symbols_);
            put(sectionKinds[table].link, strings_);
        }
        putKernels();
        putHeaders();
        return std::move(file_);
    }

private:
    /// Symbols count from their section's start until the layout is known.
    void addKernel(const Kernel& kernel, size_t index) {
        code_.push_back(encodeKernel(kernel, target_).words);
        const uint64_t codeBytes = 4 * code_.back().size();
        symbols_.push_back({appendString(strings_, kernel.name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            STV_PROTECTED, Text, textBytes_, codeBytes});
        symbols_.push_back({appendString(strings_, kernel.name + ".kd"),
                            ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_PROTECTED, RoData,
                            index * Descriptor::size, Descriptor::size});
        textBytes_ = alignUp(textBytes_ + codeBytes, entryAlignment);
    }

    /// Two counts, then as many buckets as symbols, then the chains.
    std::vector<uint32_t> hashTable() const {
        const auto count = static_cast<uint32_t>(symbols_.size());
        std::vector<uint32_t> table(2 + 2 * size_t{count});
        table[0] = table[1] = count;
        for (uint32_t index = 1; index < count; ++index) {
            uint32_t& bucket = table[2 + systemVHash(&strings_[symbols_[index].st_name]) % count];
            table[2 + count + index] = bucket;
            bucket = index;
        }
        return table;
    }

    std::array<Elf64_Dyn, 6> dynamicEntries() const {
        return {{{DT_SYMTAB, {sections_[DynSym].sh_addr}},
                 {DT_SYMENT, {sizeof(Elf64_Sym)}},
                 {DT_STRTAB, {sections_[DynStr].sh_addr}},
                 {DT_STRSZ, {strings_.size()}},
                 {DT_HASH, {sections_[Hash].sh_addr}},
                 {DT_NULL, {0}}}};
    }

    void layOut(const std::array<uint64_t, SectionCount>& sizes) {
        uint64_t offset = sizeof(Elf64_Ehdr) + programHeaderCount * sizeof(Elf64_Phdr);
        for (size_t index = 1; index < SectionCount; ++index) {
            const SectionKind& kind = sectionKinds[index];
            offset = alignUp(offset, kind.alignment);
            const uint64_t address = (kind.flags & SHF_ALLOC) != 0 ? offset + kind.page * pageSize : 0;
            const uint32_t firstGlobalSymbol = index == DynSym || index == SymTab ? 1 : 0;
            sections_[index] = {sections_[index].sh_name,
                                kind.type,
                                kind.flags,
                                address,
                                offset,
                                sizes[index],
                                kind.link,
                                firstGlobalSymbol,
                                kind.alignment,
                                kind.entrySize};
            offset += sizes[index];
        }
        file_.resize(alignUp(offset, 8) + sizeof sections_);
    }

    void putAt(uint64_t offset, std::span<const uint8_t> bytes) {
        std::ranges::copy(bytes, file_.data() + offset);
    }

    void put(size_t section, const auto& range, uint64_t offset = 0) {
        putAt(sections_[section].sh_offset + offset, bytesOf(range));
    }

    void putKernels() {
        uint64_t filled = 0;
        const auto padTo = [&](uint64_t end) {
            for (; filled < end; filled += 4)
                put(Text, std::array{paddingWord}, filled);
        };
        for (size_t index = 0; index < kernels_.size(); ++index) {
            const Elf64_Sym &function = symbols_[1 + 2 * index], &object = symbols_[2 + 2 * index];
            Descriptor descriptor = kernels_[index].descriptor;
            descriptor.entryOffset = static_cast<int64_t>(function.st_value - object.st_value);
            put(RoData, packDescriptor(descriptor), index * Descriptor::size);
            padTo(function.st_value - sections_[Text].sh_addr);
            put(Text, code_[index], filled);
            filled += function.st_size;
        }
        padTo(sections_[Text].sh_size);
    }

    void putHeaders() {
        const auto segment = [&](uint32_t type, uint32_t flags, SectionIndex index, uint64_t alignment) {
            const Elf64_Shdr& section = sections_[index];
            return Elf64_Phdr{type,
                              flags,
                              section.sh_offset,
                              section.sh_addr,
                              section.sh_addr,
                              section.sh_size,
                              section.sh_size,
                              alignment};
        };
        const uint64_t start = sizeof(Elf64_Ehdr), size = programHeaderCount * sizeof(Elf64_Phdr);
        const uint64_t readOnlyEnd = sections_[RoData].sh_offset + sections_[RoData].sh_size;
        const std::array<Elf64_Phdr, programHeaderCount> segments{{
            {PT_PHDR, PF_R, start, start, start, size, size, 8},
            {PT_LOAD, PF_R, 0, 0, 0, readOnlyEnd, readOnlyEnd, pageSize},
            segment(PT_LOAD, PF_R | PF_X, Text, pageSize),
            segment(PT_LOAD, PF_R | PF_W, Dynamic, pageSize),
            segment(PT_DYNAMIC, PF_R | PF_W, Dynamic, 8),
            segment(PT_NOTE, PF_R, Notes, 4),
        }};
        const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                            EV_CURRENT, elf::hsaAbi, version - elf::versionMinusAbiVersion},
                                .e_type = ET_DYN,
                                .e_machine = EM_AMDGPU,
                                .e_version = EV_CURRENT,
                                .e_phoff = start,
                                .e_shoff = file_.size() - sizeof sections_,
                                .e_flags = elf::machines[static_cast<size_t>(target_)] |
                                           elf::featureAny << elf::xnackShift |
                                           elf::featureAny << elf::sramEccShift,
                                .e_ehsize = sizeof(Elf64_Ehdr),
                                .e_phentsize = sizeof(Elf64_Phdr),
                                .e_phnum = programHeaderCount,
                                .e_shentsize = sizeof(Elf64_Shdr),
                                .e_shnum = SectionCount,
                                .e_shstrndx = ShStrTab};
        putAt(0, bytesOf(std::span(&header, 1)));
        putAt(start, bytesOf(segments));
        putAt(header.e_shoff, bytesOf(sections_));
    }

    Target target_;
    std::vector<KernelInfo> kernels_;
    std::vector<std::vector<uint32_t>> code_;
    uint64_t textBytes_ = 0;
    Bytes notes_;
    std::string strings_ = std::string(1, '\0');
    std::vector<Elf64_Sym> symbols_ = std::vector<Elf64_Sym>(1);
    std::array<Elf64_Shdr, SectionCount> sections_{};
    Bytes file_;
};

} // namespace

std::vector<uint8_t> writeCodeObject(std::span<const Kernel> kernels, Target target,
                                     std::span<const Note> notes) {
    return Writer(kernels, target, notes).run();
}

} // namespace roller::isa
