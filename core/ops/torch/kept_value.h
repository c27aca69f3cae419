#pragma once

// Carries a plain C++ value from a custom autograd function's forward pass to its backward pass.

#include <ATen/core/ivalue.h>

namespace headroom {

template <typename Value>
struct KeptValue : torch::CustomClassHolder {
    explicit KeptValue(Value kept) : value(std::move(kept)) {}
    Value value;
};

template <typename Value>
c10::IValue keepForBackward(Value value) {
    return c10::IValue::make_capsule(c10::make_intrusive<KeptValue<Value>>(std::move(value)));
}

template <typename Value>
const Value& keptValue(const c10::IValue& kept) {
    return static_cast<const KeptValue<Value>*>(kept.toCapsule().get())->value;
}

} // namespace headroom
