#include "lib/graph/kernel.hpp"

#include "lib/fail.hpp"

#include <algorithm>

namespace roller::ir {
namespace {

class Validator {
public:
    explicit Validator(const Kernel& kernel)
        : kernel_(kernel), control_(kernel.control), isVisible_(control_.idCount()),
          isListed_(control_.idCount()) {}

    void checkBody(int parent) {
        const Operation& owner = control_[parent];
        for (int id : owner.body) {
            require(id, !isListed_[id], "stands in two places");
            isListed_[id] = true;
            require(id,
                    control_[id].kind != Kind::Carry || owner.kind == Kind::ForLoop || kernel_.thread == none,
                    "is outside a loop");
            checkOperation(id);
            isVisible_[id] = true;
            checkBody(id);
            if (owner.kind == Kind::Conditional)
                hide(id);
        }
        if (owner.kind != Kind::ForLoop)
            return;
        for (int id : owner.body)
            if (control_[id].kind == Kind::Carry)
                require(id, isVisible_[control_[id].operands.at(1)], "has no next value");
        hide(parent);
        for (int id : owner.body)
            isVisible_[id] = control_[id].kind == Kind::Carry || control_[id].kind == Kind::Contract ||
                             control_[id].kind == Kind::Reduce;
    }

private:
    void require(int id, bool holds, std::string_view complaint) const {
        if (!holds)
            bug("operation {} ({}) {}", id, kernel_.describe(id), complaint);
    }

    void hide(int parent) {
        for (int id : control_.operations(parent))
            isVisible_[id] = false;
    }

    void checkOperation(int id) const {
        const Operation& operation = control_[id];
        for (int operand : operation.operands) {
            require(id, isVisible_[operand], "uses a value that is not yet defined there");
            const Operation& source = control_[operand];
            const bool isElementwise = operation.kind == Kind::Assign || operation.isOutput();
            require(id, !isElementwise || (source.axes & ~operation.axes) == 0,
                    "lacks an axis of its operand");
            if (isElementwise && operation.layout != none)
                require(id,
                        !matchElements(kernel_.layoutOf(id), kernel_.layoutOf(operand), source.axes).empty(),
                        "needs elements that other threads hold");
            if (operation.kind == Kind::Store || operation.kind == Kind::StoreLDS ||
                operation.kind == Kind::Carry)
                require(id, source.type == operation.type, "has an operand of another type");
            if (operation.kind == Kind::Carry)
                break;
        }
        if (operation.dimension == none)
            return;
        require(id, kernel_.coordinates.isDimension(operation.dimension), "refers to no dimension");
        if (operation.isLdsAccess()) {
            const Range range = kernel_.pool().rangeOf(kernel_.coordinates.valueOf(operation.dimension));
            require(id, range.min >= 0, "may lie below its buffer");
        }
    }

    const Kernel& kernel_;
    const ControlGraph& control_;
    std::vector<bool> isVisible_, isListed_;
};

} // namespace

void validate(const Kernel& kernel) {
    Validator(kernel).checkBody(ControlGraph::root);
    kernel.control.graph().topologicalOrder();
    kernel.coordinates.graph().topologicalOrder();
}

} // namespace roller::ir
