// Public header.
#pragma once

#include <stdexcept>

namespace layerlane {

/// The base of all Layerlane's errors. Thrown as it is, it means that a valid request failed (exit status 1).
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A file, flag or request is wrong (exit status 2). The message says which one, what is wrong, and what to
/// do.
class InputError : public Error {
public:
    using Error::Error;
};

/// A model is valid, but needs something that is not built in. It can still be inspected and planned.
class NotBuiltIn : public InputError {
public:
    using InputError::InputError;
};

/// A device refused an allocation. The message names the module, the lane and the shortfall.
class OutOfMemory : public Error {
public:
    using Error::Error;
};

/// The caller asked for the work to stop.
class Cancelled : public Error {
public:
    Cancelled() : Error("Stopped.") {}
};

}  // namespace layerlane
