/* PAPI_profil and PAPI_sprofil put each sample in the bucket of its address. */
#include "counting.h"

#include <stdint.h>
#include <string.h>

enum { THRESHOLD = 100, PAGES = 5000, SAMPLES = PAGES / THRESHOLD };
enum { BUCKET_PER_ADDRESS = 0x20000, BUCKET_PER_TWO = 0x10000, ONE_BUCKET = 2 };

static union {
    uint16_t of_16[TOUCH_CODE_BYTES];
    uint32_t of_32[TOUCH_CODE_BYTES];
    uint64_t of_64[TOUCH_CODE_BYTES];
} buckets;

static int bucket_bytes(int flags)
{
    return flags & PAPI_PROFIL_BUCKET_64 ? 8 : flags & PAPI_PROFIL_BUCKET_32 ? 4 : 2;
}

static long long bucket(int index, int flags)
{
    int bytes = bucket_bytes(flags);
    return bytes == 8 ? buckets.of_64[index] : bytes == 4 ? buckets.of_32[index] : buckets.of_16[index];
}

/* All the faults are at one instruction, so exactly one bucket may be in use. */
static int used_bucket(int flags)
{
    int used = -1;
    for (int index = 0; index < (int)sizeof buckets / bucket_bytes(flags); index++) {
        if (bucket(index, flags)) {
            CHECK_EQ(used, -1);
            used = index;
        }
    }
    CHECK(used >= 0);
    return used;
}

static void profile(unsigned bytes, unsigned scale, int flags, int threshold, int pages)
{
    int set = SET_OF(PAGE_FAULTS), code = code_of(PAGE_FAULTS);
    CHECK_OK(PAPI_profil(&buckets, bytes, touch_code, scale, set, code, threshold, flags));
    CHECK(state_of(set) & PAPI_PROFILING);
    CHECK_FAULTS(count_touching(set, pages), pages);
    CHECK_OK(PAPI_profil(&buckets, bytes, touch_code, scale, set, code, 0, flags));
    CHECK_EQ(state_of(set), PAPI_STOPPED);
    count_touching(set, 10 * threshold);
    destroy_set(set);
}

/* Takes SAMPLES samples into empty buckets, and returns the index of the one that got them. */
static int profile_afresh(unsigned scale, int flags)
{
    memset(&buckets, 0, sizeof buckets);
    profile(sizeof buckets, scale, flags, THRESHOLD, PAGES);
    return used_bucket(flags);
}

static volatile int faulting_offset;

static void note_offset(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    faulting_offset = (char *)address - (char *)touch_code;
}

static int find_faulting_offset(void)
{
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_overflow(set, code_of(PAGE_FAULTS), THRESHOLD, 0, note_offset));
    count_touching(set, THRESHOLD);
    destroy_set(set);
    CHECK_RANGE(faulting_offset, 1, TOUCH_CODE_BYTES - 1);
    return faulting_offset;
}

TEST(every_bucket_size_and_scale_finds_the_address)
{
    static const int sizes[] = {PAPI_PROFIL_POSIX, PAPI_PROFIL_BUCKET_16, PAPI_PROFIL_BUCKET_32, PAPI_PROFIL_BUCKET_64};
    static const int scales[] = {BUCKET_PER_ADDRESS, BUCKET_PER_TWO, 0xffff, 0x8000, 0x4000, ONE_BUCKET};
    init_papi();
    long long offset = find_faulting_offset();
    for (int i = 0; i < LENGTH(sizes); i++) {
        for (int j = 0; j < LENGTH(scales); j++) {
            int index = profile_afresh(scales[j], sizes[i]);
            CHECK_EQ(index, offset * scales[j] / BUCKET_PER_ADDRESS);
            CHECK_EQ(bucket(index, sizes[i]), SAMPLES);
        }
    }
}

TEST(wide_buckets_carry_past_the_narrower_size)
{
    init_papi();
    buckets.of_32[0] = UINT16_MAX;
    profile(4, ONE_BUCKET, PAPI_PROFIL_BUCKET_32, THRESHOLD, PAGES);
    CHECK_EQ(buckets.of_32[0], UINT16_MAX + SAMPLES);
    buckets.of_64[0] = UINT32_MAX;
    profile(8, ONE_BUCKET, PAPI_PROFIL_BUCKET_64, THRESHOLD, PAGES);
    CHECK_EQ(buckets.of_64[0], (long long)UINT32_MAX + SAMPLES);
}

TEST(nothing_is_written_past_the_buffer)
{
    init_papi();
    int offset = find_faulting_offset();
    /* The buffer ends one byte short of the end of the bucket that the samples belong in. */
    profile(4 * offset + 3, BUCKET_PER_ADDRESS, PAPI_PROFIL_BUCKET_32, THRESHOLD, PAGES);
    for (int index = 0; index < TOUCH_CODE_BYTES; index++)
        CHECK_EQ(buckets.of_64[index], 0);
}

/* The bounds are eight standard deviations from three quarters. */
TEST(random_drops_a_quarter_of_the_samples)
{
    init_papi();
    profile(2, ONE_BUCKET, PAPI_PROFIL_RANDOM, 2, 8000);
    CHECK_RANGE(buckets.of_16[0], 2780, 3220);
}

TEST(compress_drops_samples_from_full_buckets)
{
    enum { FULL = 60000 };
    init_papi();
    profile_afresh(ONE_BUCKET, PAPI_PROFIL_COMPRESS);
    CHECK_RANGE(buckets.of_16[0], 1, SAMPLES);
    buckets.of_16[0] = FULL;
    profile(2, ONE_BUCKET, PAPI_PROFIL_COMPRESS, THRESHOLD, PAGES);
    CHECK_RANGE(buckets.of_16[0], FULL, FULL + SAMPLES / 2);
}

/* The weight grows with what was counted past the threshold, which is nothing when overflow is exact. */
TEST(weighted_gives_exact_samples_a_weight_of_one)
{
    init_papi();
    int flags = PAPI_PROFIL_WEIGHTED | PAPI_PROFIL_BUCKET_64;
    CHECK_EQ(bucket(profile_afresh(BUCKET_PER_TWO, flags), flags), SAMPLES);
}

TEST(forced_software_profiling_samples_the_program)
{
    static volatile uint32_t samples;
    init_papi();
    int set = SET_OF(TASK_CLOCK), flags = PAPI_PROFIL_FORCE_SW | PAPI_PROFIL_BUCKET_32;
    void *program = PAPI_get_executable_info()->address_info.text_start;
    CHECK_OK(PAPI_profil((void *)&samples, 4, program, ONE_BUCKET, set, code_of(TASK_CLOCK), 5 * MILLISECOND, flags));
    CHECK_OK(PAPI_start(set));
    for (int waits = 0; samples < 5 && waits < 400; waits++)
        spin(5 * MILLISECOND);
    long long thresholds = stop_one(set) / (5 * MILLISECOND);
    CHECK_RANGE(samples, 5, thresholds);
}

TEST(two_events_fill_their_own_buffers)
{
    uint16_t all = 0, minor = 0;
    init_papi();
    int set = SET_OF(PAGE_FAULTS, MINOR_FAULTS);
    CHECK_OK(PAPI_profil(&all, 2, touch_code, ONE_BUCKET, set, code_of(PAGE_FAULTS), 100, 0));
    CHECK_OK(PAPI_profil(&minor, 2, touch_code, ONE_BUCKET, set, code_of(MINOR_FAULTS), 250, 0));
    CHECK_OK(PAPI_start(set));
    touch_pages(5000);
    CHECK_OK(PAPI_stop(set, NULL));
    CHECK_EQ(all, 50);
    CHECK_EQ(minor, 20);
}

static void profile_regions(PAPI_sprofil_t regions[], int count)
{
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_sprofil(regions, count, set, code_of(PAGE_FAULTS), THRESHOLD, PAPI_PROFIL_BUCKET_16));
    CHECK_FAULTS(count_touching(set, PAGES), PAGES);
    destroy_set(set);
}

TEST(sprofil_picks_the_region_and_has_a_bucket_for_the_rest)
{
    uint16_t before[TOUCH_CODE_BYTES] = {0}, after[TOUCH_CODE_BYTES] = {0}, none[TOUCH_CODE_BYTES] = {0}, rest = 0;
    char *code = touch_code;
    PAPI_sprofil_t regions[] = {
        {&buckets, 2 * TOUCH_CODE_BYTES, code, BUCKET_PER_ADDRESS},
        {after, sizeof after, code + TOUCH_CODE_BYTES, BUCKET_PER_ADDRESS},
        {before, sizeof before, code - TOUCH_CODE_BYTES, BUCKET_PER_ADDRESS},
        {&rest, sizeof rest, NULL, ONE_BUCKET},
    };
    init_papi();
    profile_regions(regions, LENGTH(regions));
    CHECK_EQ(buckets.of_16[find_faulting_offset()], SAMPLES);
    CHECK_EQ(rest, 0);

    profile_regions(regions + 1, LENGTH(regions) - 1);
    CHECK_EQ(rest, SAMPLES);
    CHECK(memcmp(before, none, sizeof none) == 0 && memcmp(after, none, sizeof none) == 0);
}

TEST(bad_requests_are_refused)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS), code = code_of(PAGE_FAULTS);
    PAPI_sprofil_t region = {&buckets, sizeof buckets, touch_code, BUCKET_PER_TWO};
    CHECK_STATUS(PAPI_sprofil(&region, -1, set, code, THRESHOLD, 0), PAPI_EINVAL);
    CHECK_STATUS(PAPI_sprofil(&region, 1, set, code, -1, 0), PAPI_EINVAL);
    CHECK_STATUS(PAPI_sprofil(&region, 1, set, code, THRESHOLD, PAPI_PROFIL_BUCKETS), PAPI_EINVAL);
    CHECK_STATUS(PAPI_sprofil(&region, 1, set, code_of(TASK_CLOCK), THRESHOLD, 0), PAPI_ENOEVNT);
    CHECK_FAILS(PAPI_sprofil(&region, 1, set, code, THRESHOLD, PAPI_PROFIL_DATA_EAR));
    CHECK_FAILS(PAPI_sprofil(&region, 1, set, code, THRESHOLD, PAPI_PROFIL_INST_EAR));
    CHECK_EQ(state_of(set), PAPI_STOPPED);
    CHECK_OK(PAPI_start(set));
    CHECK_STATUS(PAPI_sprofil(&region, 1, set, code, THRESHOLD, 0), PAPI_EISRUN);
}
