/* Events and presets that users define in files. */
#include "machine.h"
#include "reports.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define USER_FILE "PAPI_USER_EVENTS_FILE"
#define TABLE_FILE "PAPI_CSV_EVENT_FILE"
#define FAULTS_TWICE PAGE_FAULTS "," MINOR_FAULTS
/* Touching fresh pages causes none. */
#define NOTHING "perf::ALIGNMENT-FAULTS"

enum { PAGES = 1000 };

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Initialises the library, and returns its warnings. */
static const char *init_and_warnings(void)
{
    require_perf_events();
    int earlier = dup(STDERR_FILENO), log = open("warnings", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    CHECK(dup2(log, STDERR_FILENO) >= 0);
    PAPI_shutdown();
    int version = PAPI_library_init(PAPI_VER_CURRENT);
    CHECK(dup2(earlier, STDERR_FILENO) >= 0 && close(earlier) == 0 && close(log) == 0);
    CHECK_EQ(version, PAPI_VER_CURRENT);
    return read_files("warnings");
}

static const char *init_with(const char *variable, const char *definitions)
{
    write_file("events.csv", definitions);
    setenv(variable, "events.csv", 1);
    return init_and_warnings();
}

/* The value of an event, with the page faults that it was worked out from. */
static long long value_of(const char *event, long long *faults)
{
    int set = SET_OF(event, PAGE_FAULTS);
    long long values[2];
    CHECK_OK(PAPI_start(set));
    touch_pages(PAGES);
    CHECK_OK(PAPI_stop(set, values));
    destroy_set(set);
    CHECK_FAULTS(values[1], PAGES);
    *faults = values[1];
    return values[0];
}

#define CHECK_VALUE(event, in_terms_of_faults) \
    do { \
        long long faults, value = value_of(event, &faults); \
        CHECK_EQ(value, in_terms_of_faults); \
    } while (0)

static PAPI_event_info_t info_of(const char *event)
{
    PAPI_event_info_t info;
    CHECK_OK(PAPI_get_event_info(code_of(event), &info));
    return info;
}

TEST(every_derived_type_has_its_value)
{
    const char *warnings = init_with(USER_FILE,
        "EVENT,ALIAS,NOT_DERIVED," PAGE_FAULTS "\n"
        "EVENT,SUM,DERIVED_ADD,ALIAS," PAGE_FAULTS "," NOTHING "\n"
        "EVENT,DIFFERENCE,DERIVED_SUB," NOTHING ",SUM\n"
        "EVENT,RATE,DERIVED_PS,SUM,ALIAS\n"
        "EVENT,SUM_RATE,DERIVED_ADD_PS,ALIAS,ALIAS,SUM\n"
        "EVENT,FIRST,DERIVED_CMPD,SUM," TASK_CLOCK "\n"
        "EVENT,POSTFIX,DERIVED_POSTFIX,N1|N0|3|*|+|,SUM,ALIAS\n"
        "EVENT,INFIX,DERIVED_INFIX,(N0+N1)/4*8-N0*0.5*2,ALIAS,SUM\n"
        "EVENT,SECOND,DERIVED_INFIX,N1," TASK_CLOCK ",ALIAS\n"
        "EVENT,BY_ZERO,DERIVED_INFIX,N0/N1+7,ALIAS," NOTHING "\n");
    CHECK_STR(warnings, "");
    long long hertz = PAPI_get_hardware_info()->cpu_max_mhz * 1000000LL;
    CHECK_VALUE("alias", faults);
    CHECK_VALUE("SUM", 2 * faults);
    CHECK_VALUE("DIFFERENCE", -2 * faults);
    CHECK_VALUE("RATE", hertz / 2);
    CHECK_VALUE("SUM_RATE", 3 * hertz);
    CHECK_VALUE("FIRST", 2 * faults);
    CHECK_VALUE("POSTFIX", 7 * faults);
    CHECK_VALUE("INFIX", 5 * faults);
    CHECK_VALUE("SECOND", faults);
    CHECK_VALUE("BY_ZERO", 7);
}

TEST(events_are_listed_and_described_in_the_order_of_the_file)
{
    init_with(USER_FILE,
        "EVENT,A,NOT_DERIVED," TASK_CLOCK "\n"
        "EVENT,ABSENT,NOT_DERIVED,sde:::no::such\n"
        "EVENT,B,DERIVED_INFIX,N0+N1*3," FAULTS_TWICE ",LDESC,\"Long, text\",SDESC,'short',NOTE,mind\n"
        "EVENT,a,DERIVED_PS," FAULTS_TWICE "\n");
    int code = PAPI_UE_MASK;
    CHECK_OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    CHECK_EQ(code, PAPI_UE_MASK);
    CHECK_EQ(code_of("A"), code);
    CHECK_OK(PAPI_enum_event(&code, PAPI_ENUM_EVENTS));
    CHECK_EQ(code, PAPI_UE_MASK + 1);
    CHECK_OK(PAPI_enum_event(&code, PAPI_ENUM_EVENTS));
    CHECK_STATUS(PAPI_enum_event(&code, PAPI_ENUM_EVENTS), PAPI_ENOEVNT);
    CHECK_STATUS(PAPI_query_event(PAPI_UE_MASK + 3), PAPI_ENOEVNT);

    PAPI_event_info_t info = info_of("B");
    CHECK_EQ((int)info.event_code, PAPI_UE_MASK + 2);
    CHECK_STR(info.long_descr, "Long, text");
    CHECK_STR(info.short_descr, "short");
    CHECK_STR(info.note, "mind");
    CHECK_STR(info.derived, "DERIVED_POSTFIX");
    CHECK_STR(info.postfix, "N0|N1|3|*|+|");
    CHECK_EQ(info.count, 2);
    CHECK_STR(info.name[1], MINOR_FAULTS);
    CHECK_EQ(info.value_type, PAPI_VALUETYPE_RUNNING_SUM);
    CHECK_STR(info_of("A").derived, "DERIVED_PS");
    CHECK_EQ(info_of("A").value_type, PAPI_VALUETYPE_ABSOLUTE);
    CHECK_EQ(PAPI_get_event_component(code_of("ABSENT")), PAPI_get_component_index("sde"));

    CHECK_STATUS(PAPI_query_named_event("ABSETN"), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "did you mean ABSENT?");
}

TEST(cpu_lines_choose_the_definitions_that_follow)
{
    const char *warnings = init_with(USER_FILE,
        "EVENT,EVERYWHERE,NOT_DERIVED," PAGE_FAULTS "\n"
        "CPU,power9\n"
        "EVENT,ELSEWHERE,NOT_DERIVED,PM_CYC\n"
        "sysdetect,GH100\n"
        "EVENT,ELSEWHERE,NOT_DERIVED,PM_CYC\n"
        "CPU,perf\n"
        "# Lines in a row are alternatives.\n"
        "CPU,power9\n"
        "EVENT,HERE,NOT_DERIVED," PAGE_FAULTS "\n"
        "CPU,power8\n"
        "EVENT,HERE,NOT_DERIVED," NOTHING "\n");
    CHECK_STR(warnings, "");
    CHECK_VALUE("EVERYWHERE", faults);
    CHECK_VALUE("HERE", faults);
    CHECK_STATUS(PAPI_query_named_event("ELSEWHERE"), PAPI_ENOEVNT);
}

TEST(a_cpu_line_takes_each_name_that_the_component_lists)
{
    init_papi();
    for (char *const *unit = PAPI_get_component_info(0)->pmu_names; *unit; unit++) {
        char *text;
        CHECK(asprintf(&text, "CPU,%s\nEVENT,HERE,NOT_DERIVED," PAGE_FAULTS "\n", *unit) > 0);
        init_with(USER_FILE, text);
        free(text);
        CHECK_OK(PAPI_query_named_event("HERE"));
    }
}

TEST(a_file_as_people_save_it_reads_like_a_clean_one)
{
    const char *warnings = init_with(USER_FILE,
        "\xef\xbb\xbf"
        "cpu , perf\r\n\r\n  # A comment\r\n,,,\r\n"
        " Event , TWICE , derived_add , " PAGE_FAULTS " , \"" PAGE_FAULTS "\" , note , \"a, b\" ,,, # more");
    CHECK_STR(warnings, "");
    CHECK_VALUE("TWICE", 2 * faults);
    CHECK_STR(info_of("TWICE").note, "a, b");
}

TEST(a_bad_line_is_reported_and_the_others_work)
{
    static const char *const cases[][2] = {
        {"EVNT,X,NOT_DERIVED,cs", "must begin with CPU, PRESET or EVENT"},
        {"CPU,", "names no CPU"},
        {"EVENT,,NOT_DERIVED,cs", "must be a name"},
        {"EVENT,X,DERIVED_MUL,cs", "\"DERIVED_MUL\", and must be one of"},
        {"EVENT,X,DERIVED_ADD", "names no event"},
        {"EVENT,X,DERIVED_PS,cs", "takes 2"},
        {"EVENT,X,NOT_DERIVED,page-fautls", "did you mean"},
        {"EVENT,X,NOT_DERIVED,nowhere:::cs", "no component has this prefix"},
        {"EVENT,X,DERIVED_INFIX,N0+N1,cs", "has \"N1\""},
        {"EVENT,X,DERIVED_INFIX,(N0,cs", "closing parenthesis"},
        {"EVENT,X,DERIVED_POSTFIX,N0|+|,cs", "lacks an operand"},
        {"EVENT,X,NOT_DERIVED,cs,NOTE,\"open", "closing \""},
        {"EVENT,X,NOT_DERIVED,cs,NOTE,one, two", "quote a text that holds a comma"},
        {"EVENT,X,DERIVED_ADD,cs,sde:::a::b", "one component"},
        {"EVENT,X,DERIVED_ADD,cs,X", "cycle"},
        {"EVENT,X,NOT_DERIVED,AFTER", "before this line"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        char *text;
        CHECK(asprintf(&text, "EVENT,BEFORE,NOT_DERIVED,cs\n\n%s\nEVENT,AFTER,NOT_DERIVED,BEFORE\n", cases[i][0]) > 0);
        const char *warnings = init_with(USER_FILE, text);
        free(text);
        CHECK_CONTAINS(warnings, "events.csv:3: ");
        CHECK_CONTAINS(warnings, cases[i][1]);
        CHECK_EQ(occurrences(warnings, "\n"), 1);
        CHECK_EQ(code_of("AFTER"), PAPI_UE_MASK + 1);
    }
}

TEST(definitions_that_grow_without_bound_are_refused)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fputs("EVENT,D0,NOT_DERIVED," PAGE_FAULTS "\n", file);
    for (int i = 1; i < 12; i++)
        fprintf(file, "EVENT,D%d,DERIVED_ADD,D%d,D%d\n", i, i - 1, i - 1);
    fputs("EVENT,DEEP,DERIVED_INFIX,", file);
    for (int i = 0; i < 2001; i++)
        fputs(i < 1000 ? "(" : i == 1000 ? "N0" : ")", file);
    fputs(",D0\n", file);
    for (int i = 0; i < 4100; i++)
        fprintf(file, "EVENT,E%d,NOT_DERIVED,D0\n", i);
    CHECK_EQ(fclose(file), 0);

    const char *warnings = init_with(USER_FILE, text);
    free(text);
    CHECK_CONTAINS(warnings, "events.csv:10: D9: the formula has more than 512");
    CHECK_CONTAINS(warnings, "events.csv:13: DEEP: the formula is nested more than 32 deep");
    CHECK_EQ(occurrences(warnings, "at most 4,096 definitions"), 1);
    CHECK_VALUE("D8", 256 * faults);
    CHECK_VALUE("E4000", faults);
}

TEST(a_file_that_is_no_text_is_ignored_with_a_warning)
{
    static const char *const cases[][2] = {
        {"missing", "No such file"}, {".", "Is a directory"}, {"/dev/zero", "4 MiB"}, {"pipe", "a pipe"}, {"wide", "UTF-8"}};
    CHECK_EQ(mkfifo("pipe", 0600), 0);
    CHECK_EQ(write(creat("wide", 0600), "\xff\xfe#\0", 4), 4);
    for (int i = 0; i < LENGTH(cases); i++) {
        setenv(TABLE_FILE, cases[i][0], 1);
        const char *warnings = init_and_warnings();
        CHECK_CONTAINS(warnings, TABLE_FILE " is ignored");
        CHECK_CONTAINS(warnings, cases[i][1]);
        CHECK_EQ(PAPI_query_event(PAPI_TOT_INS) == PAPI_OK, has_pmu());
    }
}

TEST(one_variable_replaces_the_presets_and_the_other_adds_to_them)
{
    init_with(TABLE_FILE, "PRESET,PAPI_FP_OPS,DERIVED_ADD," FAULTS_TWICE ",NOTE,faults\n");
    CHECK_EQ(code_of("PAPI_FP_OPS"), PAPI_FP_OPS);
    CHECK_STR(info_of("PAPI_FP_OPS").note, "faults");
    CHECK_STATUS(PAPI_query_event(PAPI_TOT_INS), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), TABLE_FILE);

    write_file("more.csv", "PRESET,papi_dp_ops,DERIVED_SUB,PAPI_FP_OPS," MINOR_FAULTS "\n");
    setenv(USER_FILE, "more.csv", 1);
    CHECK_STR(init_and_warnings(), "");
    CHECK_VALUE("PAPI_DP_OPS", faults);
    CHECK_STR(info_of("PAPI_DP_OPS").symbol, "PAPI_DP_OPS");

    unsetenv(TABLE_FILE);
    init_with(USER_FILE, "PRESET,PAPI_FP_OPS,NOT_DERIVED," PAGE_FAULTS "\nEVENT,TWO,DERIVED_INFIX,2*N0,PAPI_TOT_INS\n");
    CHECK_VALUE("PAPI_FP_OPS", faults);
    CHECK_EQ(PAPI_query_event(PAPI_TOT_INS) == PAPI_OK, has_pmu());
    CHECK_EQ(PAPI_query_named_event("TWO") == PAPI_OK, has_pmu());
}

TEST(a_preset_and_its_alias_never_go_negative)
{
    init_with(USER_FILE,
        "PRESET,PAPI_L1_DCH,DERIVED_SUB," NOTHING "," PAGE_FAULTS "\n"
        "EVENT,HITS,NOT_DERIVED,PAPI_L1_DCH\n");
    CHECK_VALUE("PAPI_L1_DCH", 0);
    CHECK_VALUE("HITS", 0);
}

TEST(the_option_adds_definitions_until_the_next_initialisation)
{
    init_with(USER_FILE, "EVENT,ONE,NOT_DERIVED," PAGE_FAULTS "\n");
    write_file("more.csv", "EVENT,TWO,DERIVED_ADD,ONE,ONE\nEVENT,ONE,NOT_DERIVED," NOTHING "\n");
    CHECK_OK(PAPI_set_opt(PAPI_USER_EVENTS_FILE, &(PAPI_option_t){.events_file = "more.csv"}));
    CHECK_EQ(code_of("TWO"), PAPI_UE_MASK + 1);
    CHECK_VALUE("TWO", 2 * faults);
    CHECK_VALUE("ONE", 0);

    CHECK_STATUS(PAPI_set_opt(PAPI_USER_EVENTS_FILE, &(PAPI_option_t){.events_file = "missing"}), PAPI_ESYS);
    CHECK_CONTAINS(last_error(), "missing");
    CHECK_STATUS(PAPI_set_opt(PAPI_USER_EVENTS_FILE, &(PAPI_option_t){.events_file = NULL}), PAPI_EINVAL);

    init_and_warnings();
    CHECK_STATUS(PAPI_query_named_event("TWO"), PAPI_ENOEVNT);
    CHECK_VALUE("ONE", faults);
}

TEST(a_definition_hides_a_native_event_that_was_named_before)
{
    init_papi();
    CHECK_EQ(code_of(MINOR_FAULTS), code_of(MINOR_FAULTS));
    CHECK_STR(init_with(USER_FILE, "EVENT," MINOR_FAULTS ",DERIVED_ADD," PAGE_FAULTS "," PAGE_FAULTS "\n"), "");
    CHECK_VALUE(MINOR_FAULTS, 2 * faults);
}
