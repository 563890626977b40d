/* The machine, the executable and the devices, as far as PAPI has them right. */
#include "transcript.h"

static void hardware(void)
{
    const PAPI_hw_info_t *machine = PAPI_get_hardware_info();
    SHOW(machine->totalcpus);
    SHOW(machine->sockets);
    SHOW(machine->threads);
    SHOW(machine->vendor);
    SHOW_TEXT(machine->vendor_string);
    SHOW(machine->revision);
    SHOW(machine->cpuid_family);
    SHOW(machine->cpuid_model);
    SHOW(machine->cpuid_stepping);
#ifdef __x86_64__
    SHOW(machine->model);
    SHOW(machine->virtualized);
    SHOW_TEXT(machine->virtual_vendor_string);
#endif
}

static void program(void)
{
    const PAPI_exe_info_t *executable = PAPI_get_executable_info();
    const PAPI_address_map_t *map = &executable->address_info;
    SHOW_TEXT(executable->fullname);
    SHOW_TEXT(map->name);
    SHOW((char *)touch_code - (char *)map->text_start);
    SHOW((char *)map->text_end - (char *)map->text_start);
}

static void device_types(int types)
{
    void *handle;
    int status, number;
    const char *name;
    while ((status = PAPI_enum_dev_type(types, &handle)) == PAPI_OK) {
        SHOW(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__CHAR_NAME, &name));
        SHOW_TEXT(name);
        SHOW(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, &number));
        SHOW(number);
        SHOW(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID, &number));
        SHOW(number);
        SHOW(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_COUNT, &number));
        SHOW(number);
        SHOW(PAPI_get_dev_type_attr(handle, 99, &number));
    }
    SHOW(status);
}

static void cpu_attributes(void)
{
    static const PAPI_dev_attr_e attributes[] = {
        PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT, PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT, PAPI_DEV_ATTR__CPU_UINT_FAMILY,
        PAPI_DEV_ATTR__CPU_UINT_MODEL, PAPI_DEV_ATTR__CPU_UINT_STEPPING, PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY, 99,
    };
    void *cpu;
    SHOW(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__FIRST, &cpu));
    for (int i = 0; i < LENGTH(attributes); i++) {
        unsigned value = 0;
        SHOW(PAPI_get_dev_attr(cpu, 0, attributes[i], &value));
        SHOW(value);
    }
}

int main(void)
{
    PAPI_dmem_info_t memory;
    begin_transcript();
    SHOW(PAPI_get_dmem_info(&memory));
    SHOW(memory.pagesize);
    SHOW(memory.text);
    SHOW(PAPI_library_init(PAPI_VER_CURRENT));
    hardware();
    program();
    for (int types = 1; types <= PAPI_DEV_TYPE_ENUM__ALL + 1; types++)
        device_types(types);
    cpu_attributes();
}
