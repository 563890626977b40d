// Every call of sde_lib.hpp, read back through PAPI.
#include <sde_lib.hpp>

#include <cassert>
#include <cstdint>
#include <memory>
#include <papi.h>
#include <string>

using papi_sde::PapiSde;

static long long value_of(const std::string &name)
{
    int set = PAPI_NULL;
    long long value;
    assert(PAPI_create_eventset(&set) == PAPI_OK);
    assert(PAPI_add_named_event(set, ("sde:::C++::" + name).c_str()) == PAPI_OK);
    assert(PAPI_start(set) == PAPI_OK && PAPI_stop(set, &value) == PAPI_OK);
    return value;
}

static long long negated(int *number) { return -*number; }

int main()
{
    assert(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    PapiSde sde("C++");
    std::int64_t wide = 1LL << 40;
    int narrow = -3;
    const float rough = 0.5f;
    assert(sde.register_counter("wide", PAPI_SDE_INSTANT, wide) == SDE_OK);
    assert(sde.register_counter("narrow", PAPI_SDE_INSTANT, narrow) == SDE_OK);
    assert(sde.register_counter("rough", PAPI_SDE_INSTANT | PAPI_SDE_RW, rough) == SDE_EINVAL);
    assert(sde.register_counter("rough", PAPI_SDE_INSTANT, rough) == SDE_OK);
    assert(sde.register_counter_cb("negated", PAPI_SDE_INSTANT, negated, narrow) == SDE_OK);
    assert(sde.describe_counter("wide", "A wide one") == SDE_OK);
    assert(sde.add_counter_to_group("wide", "sum", PAPI_SDE_SUM) == SDE_OK);
    assert(sde.add_counter_to_group("narrow", "sum", PAPI_SDE_SUM) == SDE_OK);
    long long bits = value_of("rough");
    assert(value_of("sum") == wide + narrow && value_of("negated") == 3 && GET_DOUBLE_SDE(bits) == 0.5);

    std::unique_ptr<PapiSde::CreatedCounter> counter(sde.create_counter("counter", PAPI_SDE_INSTANT));
    ++*counter;
    assert(counter->reset() == SDE_OK);
    --(++(++*counter += 5));
    assert(value_of("counter") == 6);
    assert(!sde.create_counter("wide", PAPI_SDE_DELTA));

    std::unique_ptr<PapiSde::Recorder> recorder(sde.create_recorder("series", sizeof(int), papi_sde_compare_int));
    assert(recorder->record(9) == SDE_OK && recorder->reset() == SDE_OK && recorder->record(4) == SDE_OK);
    assert(*GET_SDE_RECORDER_ADDRESS(value_of("series:MAX"), int) == 4);

    std::unique_ptr<PapiSde::CountingSet> set(sde.create_counting_set("set"));
    assert(set->insert(wide, 1) == SDE_OK && set->insert(sizeof wide, wide, 1) == SDE_OK);
    assert(set->insert(wide, 1) == SDE_OK && set->remove(sizeof wide, wide, 1) == SDE_OK);
    assert(reinterpret_cast<cset_list_object_t *>(value_of("set"))->count == 2);

    assert(sde.unregister_counter("counter") == SDE_OK && counter->increment(1) == SDE_EINVAL);
    assert(sde.shutdown() == SDE_OK && recorder->record(1) == SDE_EINVAL);
}
