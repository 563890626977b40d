/* Macros that mark regions of a C or C++ program. A compiler flag selects the tool that they call, if
 * any. Use each macro as a statement, with a semicolon. An exception that skips a _STOP macro leaves
 * its region open; papi::region in papi.hpp ends a region however its scope is left.
 *
 *   LIKWID_MARKER_INIT           once, before any other LIKWID_ marker
 *   LIKWID_MARKER_THREADINIT     on each thread, before its first region
 *   LIKWID_MARKER_START(name)    begins a region on this thread
 *   LIKWID_MARKER_STOP(name)     ends it
 *   LIKWID_MARKER_CLOSE          once, at the end
 *
 *   NVTX_MARKER_INIT             starts the CUDA profiler, if the program has the CUDA runtime
 *   NVTX_MARKER_START(name)      begins a range on this thread
 *   NVTX_MARKER_STOP(name)       ends it; ranges must nest
 *   NVTX_MARKER_CLOSE            stops the CUDA profiler
 *
 *   LSAN_DISABLE, LSAN_ENABLE    between them, what this thread allocates is never reported as a leak
 *
 * Flag                           Sends                 To                       Link with
 *   -DPAPI_MARKERS               both kinds            PAPI's regions           -lpapi
 *   -DPAPI_MARKERS_LIKWID        the LIKWID_ markers   LIKWID                   -llikwid
 *     or -DLIKWID_PERFMON
 *   -DPAPI_MARKERS_NVTX          the NVTX_ markers     NVTX 3                   -ldl
 *
 * The last two take precedence over the first. A marker that no flag selects compiles to nothing, and
 * its argument is not evaluated. `papi stat` counts the regions whichever tool was selected.
 *
 * The LSAN_ pair takes effect under -fsanitize=address or leak. GCC does not reveal -fsanitize=leak to
 * the preprocessor, so add -DPAPI_MARKERS_LSAN there. */
#ifndef PAPI_INSTRUMENTATION_H
#define PAPI_INSTRUMENTATION_H

#ifdef __cplusplus
#define PAPI_MARKER_DISCARD_(value) static_cast<void>(value)
#else
#define PAPI_MARKER_DISCARD_(value) ((void)(value))
#endif
#define PAPI_MARKER_NOTHING_ PAPI_MARKER_DISCARD_(0)
/* Keeps a variable that only names a region from being reported as unused. */
#define PAPI_MARKER_UNUSED_(name) PAPI_MARKER_DISCARD_(sizeof(*(name)))

#ifdef PAPI_MARKERS
#include <papi.h>
#define PAPI_MARKER_BEGIN_(name) PAPI_MARKER_DISCARD_(PAPI_hl_region_begin(name))
#define PAPI_MARKER_END_(name) PAPI_MARKER_DISCARD_(PAPI_hl_region_end(name))
#else
#define PAPI_MARKER_BEGIN_(name) PAPI_MARKER_UNUSED_(name)
#define PAPI_MARKER_END_(name) PAPI_MARKER_UNUSED_(name)
#endif

/* LIKWID's own header may have defined these. */
#if defined(PAPI_MARKERS_LIKWID) || defined(LIKWID_PERFMON)
#include <likwid.h>
#endif
#undef LIKWID_MARKER_INIT
#undef LIKWID_MARKER_THREADINIT
#undef LIKWID_MARKER_START
#undef LIKWID_MARKER_STOP
#undef LIKWID_MARKER_CLOSE

#if defined(PAPI_MARKERS_LIKWID) || defined(LIKWID_PERFMON)
#define LIKWID_MARKER_INIT likwid_markerInit()
#define LIKWID_MARKER_THREADINIT likwid_markerThreadInit()
#define LIKWID_MARKER_START(name) PAPI_MARKER_DISCARD_(likwid_markerStartRegion(name))
#define LIKWID_MARKER_STOP(name) PAPI_MARKER_DISCARD_(likwid_markerStopRegion(name))
#define LIKWID_MARKER_CLOSE likwid_markerClose()
#else
#define LIKWID_MARKER_INIT PAPI_MARKER_NOTHING_
#define LIKWID_MARKER_THREADINIT PAPI_MARKER_NOTHING_
#define LIKWID_MARKER_START(name) PAPI_MARKER_BEGIN_(name)
#define LIKWID_MARKER_STOP(name) PAPI_MARKER_END_(name)
#define LIKWID_MARKER_CLOSE PAPI_MARKER_NOTHING_
#endif

#ifdef PAPI_MARKERS_NVTX
#include <nvtx3/nvToolsExt.h>
#define NVTX_MARKER_START(name) PAPI_MARKER_DISCARD_(nvtxRangePushA(name))
#define NVTX_MARKER_STOP(name) (PAPI_MARKER_UNUSED_(name), PAPI_MARKER_DISCARD_(nvtxRangePop()))
#else
#define NVTX_MARKER_START(name) PAPI_MARKER_BEGIN_(name)
#define NVTX_MARKER_STOP(name) PAPI_MARKER_END_(name)
#endif

#if defined(PAPI_MARKERS_NVTX) || defined(PAPI_MARKERS)
/* Weak references need neither CUDA's headers nor its runtime. */
static int papi_marker_start_cuda_profiler_(void) __attribute__((weakref("cudaProfilerStart")));
static int papi_marker_stop_cuda_profiler_(void) __attribute__((weakref("cudaProfilerStop")));
#define PAPI_MARKER_CALL_IF_LINKED_(function) PAPI_MARKER_DISCARD_(&function && function())
#define NVTX_MARKER_INIT PAPI_MARKER_CALL_IF_LINKED_(papi_marker_start_cuda_profiler_)
#define NVTX_MARKER_CLOSE PAPI_MARKER_CALL_IF_LINKED_(papi_marker_stop_cuda_profiler_)
#else
#define NVTX_MARKER_INIT PAPI_MARKER_NOTHING_
#define NVTX_MARKER_CLOSE PAPI_MARKER_NOTHING_
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_LEAK__) || defined(PAPI_MARKERS_LSAN)
#define PAPI_MARKER_HAS_LSAN_
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(leak_sanitizer)
#define PAPI_MARKER_HAS_LSAN_
#endif
#endif

#ifdef PAPI_MARKER_HAS_LSAN_
#include <sanitizer/lsan_interface.h>
#define LSAN_DISABLE __lsan_disable()
#define LSAN_ENABLE __lsan_enable()
#else
#define LSAN_DISABLE PAPI_MARKER_NOTHING_
#define LSAN_ENABLE PAPI_MARKER_NOTHING_
#endif

#endif
