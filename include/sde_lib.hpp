// libsde for C++11 and later: types and sizes are deduced. sde_lib.h describes each call.
//
// Events outlive these objects, so that a tool can read them until the library unregisters them.
//
// SPDX-License-Identifier: BSD-3-Clause
#ifndef PAPI_SDE_LIB_HPP
#define PAPI_SDE_LIB_HPP

#include "sde_lib.h"

#include <exception>
#include <new>
#include <stdexcept>
#include <type_traits>

namespace papi_sde {

namespace detail {

// The PAPI_SDE_ code of a type, or -1.
template <typename T> constexpr int type_code()
{
    using Plain = typename std::remove_cv<T>::type;
    return std::is_same<Plain, double>::value                                 ? PAPI_SDE_double
           : std::is_same<Plain, float>::value                                ? PAPI_SDE_float
           : std::is_integral<Plain>::value && sizeof(T) == sizeof(long long) ? PAPI_SDE_long_long
           : std::is_integral<Plain>::value && sizeof(T) == sizeof(int)       ? PAPI_SDE_int
                                                                              : -1;
}

template <typename T> void *address_of(T &object)
{
    return const_cast<void *>(static_cast<const volatile void *>(&object));
}

inline void throw_unless_ok(int status)
{
    if (status != SDE_OK)
        throw std::runtime_error("libsde cannot create the event; set PAPI_VERBOSE to see why");
}

} // namespace detail

// One library's events. The create_ functions return an object that the caller deletes, or null on
// failure; the constructors of those objects throw instead.
class PapiSde {
public:
    class CreatedCounter {
    public:
        CreatedCounter(papi_handle_t library, const char *name, int mode)
        {
            detail::throw_unless_ok(papi_sde_create_counter(library, name, mode, &handle_));
        }

        template <typename T> int increment(const T &amount)
        {
            return papi_sde_inc_counter(handle_, static_cast<long long>(amount));
        }

        int reset() { return papi_sde_reset_counter(handle_); }

    private:
        void *handle_ = nullptr;
    };

    class Recorder {
    public:
        Recorder(papi_handle_t library, const char *name, size_t size, int (*compare)(const void *, const void *))
        {
            detail::throw_unless_ok(papi_sde_create_recorder(library, name, size, compare, &handle_));
        }

        template <typename T> int record(const T &value) { return papi_sde_record(handle_, sizeof value, &value); }

        int reset() { return papi_sde_reset_recorder(handle_); }

    private:
        void *handle_ = nullptr;
    };

    // Elements are compared by their bytes, so a key must have no padding.
    class CountingSet {
    public:
        CountingSet(papi_handle_t library, const char *name)
        {
            detail::throw_unless_ok(papi_sde_create_counting_set(library, name, &handle_));
        }

        template <typename T> int insert(const T &element, uint32_t type_id)
        {
            return insert(sizeof element, element, type_id);
        }

        template <typename T> int insert(size_t key_size, const T &element, uint32_t type_id)
        {
            return papi_sde_counting_set_insert(handle_, sizeof element, key_size, &element, type_id);
        }

        template <typename T> int remove(size_t key_size, const T &element, uint32_t type_id)
        {
            return papi_sde_counting_set_remove(handle_, key_size, &element, type_id);
        }

    private:
        void *handle_ = nullptr;
    };

    PapiSde(const char *library_name) : library_(papi_sde_init(library_name)) {}

    template <typename T> int register_counter(const char *name, int mode, T &variable)
    {
        static_assert(detail::type_code<T>() >= 0, "a counter is a float, a double, or an integer of 4 or 8 bytes");
        if (std::is_const<T>::value && (mode & PAPI_SDE_RW))
            return SDE_EINVAL;
        return papi_sde_register_counter(library_, name, mode, detail::type_code<T>(), detail::address_of(variable));
    }

    template <typename T, typename P> int register_counter_cb(const char *name, int mode, T (*callback)(P *), P &parameter)
    {
        // libsde reads the result from the register in which integers are returned.
        if (!std::is_integral<T>::value) {
            SDE_ERROR("register_counter_cb: the callback must return an integer; see papi_sde_register_counter_cb");
            return SDE_EINVAL;
        }
        auto erased = reinterpret_cast<papi_sde_fptr_t>(reinterpret_cast<void (*)()>(callback));
        return papi_sde_register_counter_cb(library_, name, mode, detail::type_code<T>(), erased,
                                            detail::address_of(parameter));
    }

    int unregister_counter(const char *name) { return papi_sde_unregister_counter(library_, name); }

    int describe_counter(const char *name, const char *description)
    {
        return papi_sde_describe_counter(library_, name, description);
    }

    int add_counter_to_group(const char *name, const char *group, uint32_t operation)
    {
        return papi_sde_add_counter_to_group(library_, name, group, operation);
    }

    CreatedCounter *create_counter(const char *name, int mode) { return create<CreatedCounter>(name, mode); }

    Recorder *create_recorder(const char *name, size_t size, int (*compare)(const void *, const void *))
    {
        return create<Recorder>(name, size, compare);
    }

    CountingSet *create_counting_set(const char *name) { return create<CountingSet>(name); }

    int shutdown() { return papi_sde_shutdown(library_); }

private:
    template <typename Event, typename... Arguments> Event *create(Arguments... arguments)
    {
        try {
            return new Event(library_, arguments...);
        } catch (const std::exception &) {
            return nullptr;
        }
    }

    papi_handle_t library_;
};

template <typename T> PapiSde::CreatedCounter &operator+=(PapiSde::CreatedCounter &counter, const T amount)
{
    counter.increment(amount);
    return counter;
}

inline PapiSde::CreatedCounter &operator++(PapiSde::CreatedCounter &counter) { return counter += 1; }
inline PapiSde::CreatedCounter &operator--(PapiSde::CreatedCounter &counter) { return counter += -1; }

} // namespace papi_sde

#endif
