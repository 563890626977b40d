/* usage: rocm_smi amd_smi|rocm_smi. Prints the values of AMD's ROCm SMI library as that component should give them. */
#include <assert.h>
#include <math.h>
#include <rocm_smi/rocm_smi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define OK(call) ((call) == RSMI_STATUS_SUCCESS)

static uint32_t gpu;
static bool is_amd_smi;

static void show(const char *stem, const char *qualifier, long long value)
{
    printf("%s:device=%u%s %lld\n", stem, gpu, qualifier, value);
}

static void show_field(const char *name, uint16_t value)
{
    if (value != UINT16_MAX)
        show(name, "", value);
}

static void show_power_and_activity(void)
{
    uint64_t power;
    uint32_t percent;
    rsmi_gpu_metrics_t table;
    if (is_amd_smi) {
        assert(OK(rsmi_dev_gpu_metrics_info_get(gpu, &table)));
        show_field("power_average", table.average_socket_power);
        show_field("power_current", table.current_socket_power);
        show_field("gfx_activity", table.average_gfx_activity);
        show_field("umc_activity", table.average_umc_activity);
        show_field("mm_activity", table.average_mm_activity);
        return;
    }
    if (OK(rsmi_dev_power_ave_get(gpu, 0, &power)))
        show("power_average", ":sensor=0", power);
    if (OK(rsmi_dev_current_socket_power_get(gpu, &power)))
        show("current_socket_power", "", power);
    assert(OK(rsmi_dev_busy_percent_get(gpu, &percent)));
    show("busy_percent", "", percent);
    assert(OK(rsmi_dev_memory_busy_percent_get(gpu, &percent)));
    show("memory_busy_percent", "", percent);
}

static void show_energy_and_limits(void)
{
    uint64_t ticks, time, cap, most, least;
    float tick;
    assert(OK(rsmi_dev_energy_count_get(gpu, &ticks, &tick, &time)));
    show(is_amd_smi ? "energy_consumed" : "energy_count", "", (__int128)ticks * lround(10 * tick) / 10);
    assert(OK(rsmi_dev_power_cap_get(gpu, 0, &cap)) && OK(rsmi_dev_power_cap_range_get(gpu, 0, &most, &least)));
    const char *sensor = is_amd_smi ? "" : ":sensor=0";
    show("power_cap", sensor, cap);
    show("power_cap_range_min", sensor, least);
    show("power_cap_range_max", sensor, most);
}

static void show_temperatures(const char *name, rsmi_temperature_metric_t metric)
{
    const char *sensors[] = {":sensor=0", ":sensor=1", ":sensor=2"};
    int64_t millidegrees;
    for (int sensor = 0; sensor < 3; sensor++)
        if (OK(rsmi_dev_temp_metric_get(gpu, sensor, metric, &millidegrees)))
            show(name, sensors[sensor], millidegrees / (is_amd_smi ? 1000 : 1));
}

static void show_memory(const char *usage, const char *total, rsmi_memory_type_t type)
{
    uint64_t bytes;
    assert(OK(rsmi_dev_memory_usage_get(gpu, type, &bytes)));
    show(usage, "", bytes);
    assert(OK(rsmi_dev_memory_total_get(gpu, type, &bytes)));
    show(total, "", bytes);
}

static void show_clock(const char *in_amd_smi, const char *in_rocm_smi, rsmi_clk_type_t type)
{
    rsmi_frequencies_t levels;
    assert(OK(rsmi_dev_gpu_clk_freq_get(gpu, type, &levels)));
    if (is_amd_smi)
        show(in_amd_smi, "", levels.frequency[levels.current] / 1000000);
    else
        show(in_rocm_smi, ":current", levels.frequency[levels.current]);
}

int main(int count, char **arguments)
{
    uint32_t gpus;
    assert(count == 2 && OK(rsmi_init(0)) && OK(rsmi_num_monitor_devices(&gpus)));
    is_amd_smi = strcmp(arguments[1], "amd_smi") == 0;
    for (gpu = 0; gpu < gpus; gpu++) {
        show_energy_and_limits();
        show_power_and_activity();
        show_temperatures("temp_current", RSMI_TEMP_CURRENT);
        show_temperatures("temp_critical", RSMI_TEMP_CRITICAL);
        show_temperatures("temp_emergency", RSMI_TEMP_EMERGENCY);
        show_memory("mem_usage_VRAM", "mem_total_VRAM", RSMI_MEM_TYPE_VRAM);
        show_memory("mem_usage_VIS_VRAM", "mem_total_VIS_VRAM", RSMI_MEM_TYPE_VIS_VRAM);
        show_memory("mem_usage_GTT", "mem_total_GTT", RSMI_MEM_TYPE_GTT);
        show_clock("clk_sys_current", "gpu_clk_freq_System", RSMI_CLK_TYPE_SYS);
        show_clock("clk_mem_current", "gpu_clk_freq_Memory", RSMI_CLK_TYPE_MEM);
    }
}
