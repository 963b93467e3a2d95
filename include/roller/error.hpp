// Everything that roller throws.
#pragma once

#include <stdexcept>

namespace roller {

class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The caller asked for something that cannot be done. Nothing was launched or changed.
class RequestError : public Error {
public:
    using Error::Error;
};

/// An operation has an unknown tag, or the wrong rank or type.
class CommandError : public RequestError {
public:
    using RequestError::RequestError;
};

/// An argument is missing, or does not fit the Command or the other arguments.
class ArgumentError : public RequestError {
public:
    using RequestError::RequestError;
};

/// A tile, workgroup size or other parameter is impossible.
class ParameterError : public RequestError {
public:
    using RequestError::RequestError;
};

/// The target is unknown, or is not the device's.
class TargetError : public RequestError {
public:
    using RequestError::RequestError;
};

/// The request is past one of the documented limits.
class LimitError : public RequestError {
public:
    using RequestError::RequestError;
};

/// A code object is truncated or corrupt, or holds an instruction that roller does not know.
class CodeObjectError : public RequestError {
public:
    using RequestError::RequestError;
};

/// The device or its driver failed, or the simulator caught a fault in a kernel.
class DeviceError : public Error {
public:
    using Error::Error;
};

/// A bug in roller.
class InternalError : public Error {
public:
    using Error::Error;
};

} // namespace roller
