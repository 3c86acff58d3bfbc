// What the functions of the kernel's C interface share. It uses no Python API, so one build serves
// every version of Python, and ctypes releases the GIL around each call.
//
// Functions trust their arguments: the Python side checks every size and offset first.
#pragma once

#include <memory>

#include "tables.h"

// Python raised an exception in a callback, and holds it.
struct CallbackFailed {};
// The terms do not fit an Arrow array of strings.
struct TermsTooLarge {};
// Encoded data does not follow its format.
struct Malformed {};

#define EXPORT extern "C" __attribute__((visibility("default")))

enum Status { OK, OUT_OF_MEMORY, CALLBACK_FAILED, TERMS_TOO_LARGE, MALFORMED };

// An array whose size only the kernel can know. The caller gives `owner` back to `release`.
struct Result {
    void* data;
    int64_t bytes;
    std::shared_ptr<void>* owner;

    template <class T>
    void take(Array<T>& array) {
        auto moved = std::make_shared<Array<T>>(std::move(array));
        *this = {moved->data(), int64_t(moved->size() * sizeof(T)),
                 new std::shared_ptr<void>(moved)};
    }
};

// Runs `work`, and turns its exceptions into a status, since none may cross a C interface.
template <class Work>
Status guarded(Work work) {
    try {
        work();
        return OK;
    } catch (const CallbackFailed&) {
        return CALLBACK_FAILED;
    } catch (const TermsTooLarge&) {
        return TERMS_TOO_LARGE;
    } catch (const Malformed&) {
        return MALFORMED;
    } catch (const std::exception&) {
        return OUT_OF_MEMORY;
    }
}
