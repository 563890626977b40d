// A scope guard for PAPI's regions, for C++11 and later. Link with -lpapi.
//
//     void solve()
//     {
//         papi::region guard("solve");
//         ...
//     }   // The region ends here, also on an early return or an exception.
//
// PAPI_hl_region_begin(3) describes regions and their report.
//
// SPDX-License-Identifier: BSD-3-Clause
#ifndef PAPI_HPP
#define PAPI_HPP

#include "papi.h"

#include <cstddef>
#include <cstring>
#include <new>
#include <string>
#if __cplusplus >= 201703L
#include <string_view>
#endif

// A guard without a name would end its region at once. Compilers that know this attribute on a constructor accept it
// in every dialect, but clang -pedantic remarks on it before C++20.
#ifdef __has_cpp_attribute
#if __has_cpp_attribute(nodiscard) >= 201907L
#define PAPI_NODISCARD_ [[nodiscard]]
#endif
#endif
#ifndef PAPI_NODISCARD_
#define PAPI_NODISCARD_
#endif
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpedantic"
#pragma clang diagnostic ignored "-Wc++1z-extensions"
#endif

namespace papi {

// Begins a region, and ends it when it is destroyed, which must happen on the same thread. It keeps a copy of the
// name, and allocates only for a name of PAPI_MAX_STR_LEN bytes or more. No member throws.
class region {
public:
    PAPI_NODISCARD_ explicit region(const char *name) noexcept
    {
        if (name)
            begin(name, std::strlen(name));
    }

    PAPI_NODISCARD_ explicit region(const std::string &name) noexcept { begin(name.data(), name.size()); }

#if __cplusplus >= 201703L
    PAPI_NODISCARD_ explicit region(std::string_view name) noexcept
    {
        begin(name.empty() ? "" : name.data(), name.size());
    }
#endif

    region(const region &) = delete;
    region &operator=(const region &) = delete;

    ~region()
    {
        end();
        delete[] long_name_;
    }

    // PAPI_OK, or the error code with which the region failed to begin or to end.
    int status() const noexcept { return status_; }

    // Ends the region now, if it is open, and returns status().
    int end() noexcept
    {
        if (open_) {
            open_ = false;
            status_ = PAPI_hl_region_end(long_name_ ? long_name_ : short_name_);
        }
        return status_;
    }

private:
    void begin(const char *name, std::size_t length) noexcept
    {
        char *copy = short_name_;
        if (length >= sizeof short_name_)
            copy = long_name_ = new (std::nothrow) char[length + 1];
        if (!copy) {
            status_ = PAPI_ENOMEM;
            return;
        }
        std::memcpy(copy, name, length);
        copy[length] = '\0';
        status_ = PAPI_hl_region_begin(copy);
        open_ = status_ == PAPI_OK;
    }

    int status_ = PAPI_EINVAL;
    bool open_ = false;
    char *long_name_ = nullptr;
    char short_name_[PAPI_MAX_STR_LEN];
};

} // namespace papi

#ifdef __clang__
#pragma clang diagnostic pop
#endif
#undef PAPI_NODISCARD_

#endif
