/* The functions of LIKWID up to 5.5 that the stand-in does not have, by what they return. */

#define RETURN_INT_OR_NOTHING(X) \
    X(HPMaddThread) X(HPMfinalize) X(HPMinit) X(HPMmode) X(affinity_finalize) X(affinity_init) \
    X(affinity_pinProcess) X(affinity_pinProcesses) X(affinity_pinThread) X(affinity_processGetProcessorId) \
    X(affinity_threadGetProcessorId) X(config_setGroupPath) X(cpuFeatures_disable) X(cpuFeatures_enable) \
    X(cpuFeatures_get) X(cpuFeatures_init) X(cpuFeatures_print) X(cpustr_to_cpulist) X(destroy_configuration) \
    X(freq_finalize) X(freq_getTurbo) X(freq_init) X(freq_setGovernor) X(freq_setTurbo) X(freq_setUncoreFreqMax) \
    X(freq_setUncoreFreqMin) X(gpustr_to_gpulist) X(gpustr_to_gpulist_cuda) X(gpustr_to_gpulist_rocm) \
    X(init_configuration) X(likwid_device_create) X(likwid_device_create_from_string) X(likwid_device_destroy) \
    X(likwid_device_fmt_pci) X(likwid_device_get_all) X(likwid_device_get_available) X(likwid_devstr_to_devlist) \
    X(likwid_getBugfixVersion) X(likwid_getMajorVersion) X(likwid_getMaxSupportedSockets) \
    X(likwid_getMaxSupportedThreads) X(likwid_getMinorVersion) X(likwid_getNumberOfNodes) X(likwid_gpuMarkerClose) \
    X(likwid_gpuMarkerInit) X(likwid_gpuMarkerNextGroup) X(likwid_gpuMarkerRegisterRegion) \
    X(likwid_gpuMarkerResetRegion) X(likwid_gpuMarkerStartRegion) X(likwid_gpuMarkerStopRegion) \
    X(likwid_nvmarkerclose_) X(likwid_nvmarkerinit_) X(likwid_nvmarkernextgroup_) X(likwid_nvmarkerregisterregion_) \
    X(likwid_nvmarkerresetregion_) X(likwid_nvmarkerstartregion_) X(likwid_nvmarkerstopregion_) \
    X(likwid_sysft_finalize) X(likwid_sysft_get) X(likwid_sysft_getByName) X(likwid_sysft_init) X(likwid_sysft_list) \
    X(likwid_sysft_list_return) X(likwid_sysft_modify) X(likwid_sysft_modifyByName) X(memsweep_domain) \
    X(memsweep_threadGroup) X(nodestr_to_nodelist) X(numa_finalize) X(numa_init) X(numa_membind) \
    X(numa_setInterleaved) X(numa_setMembind) X(nvmon_addEventSet) X(nvmon_destroyMarkerResults) X(nvmon_finalize) \
    X(nvmon_getCountOfRegion) X(nvmon_getEventsOfGpu) X(nvmon_getEventsOfRegion) X(nvmon_getGpulistOfRegion) \
    X(nvmon_getGpusOfRegion) X(nvmon_getGroupOfRegion) X(nvmon_getGroups) X(nvmon_getIdOfActiveGroup) \
    X(nvmon_getMetricsOfRegion) X(nvmon_getNumberOfEvents) X(nvmon_getNumberOfGPUs) X(nvmon_getNumberOfGroups) \
    X(nvmon_getNumberOfMetrics) X(nvmon_getNumberOfRegions) X(nvmon_init) X(nvmon_markerClose) X(nvmon_markerInit) \
    X(nvmon_markerNextGroup) X(nvmon_markerRegisterRegion) X(nvmon_markerResetRegion) X(nvmon_markerStartRegion) \
    X(nvmon_markerStopRegion) X(nvmon_markerWriteFile) X(nvmon_readCounters) X(nvmon_readMarkerFile) \
    X(nvmon_returnEventsOfGpu) X(nvmon_returnGroups) X(nvmon_setVerbosity) X(nvmon_setupCounters) \
    X(nvmon_startCounters) X(nvmon_stopCounters) X(nvmon_switchActiveGroup) X(perfgroup_addEvent) \
    X(perfgroup_addMetric) X(perfgroup_customGroup) X(perfgroup_getGroups) X(perfgroup_mergeGroups) X(perfgroup_new) \
    X(perfgroup_readGroup) X(perfgroup_removeEvent) X(perfgroup_removeMetric) X(perfgroup_returnEventStr) \
    X(perfgroup_returnGroup) X(perfgroup_returnGroupName) X(perfgroup_returnGroups) X(perfgroup_returnLongInfo) \
    X(perfgroup_returnShortInfo) X(perfgroup_setGroupName) X(perfgroup_setLongInfo) X(perfgroup_setShortInfo) \
    X(perfmon_addEventSet) X(perfmon_check_counter_map) X(perfmon_destroyMarkerResults) X(perfmon_finalize) \
    X(perfmon_getCountOfRegion) X(perfmon_getCpulistOfRegion) X(perfmon_getEventsOfRegion) \
    X(perfmon_getGroupOfRegion) X(perfmon_getGroups) X(perfmon_getMetricsOfRegion) X(perfmon_getNumberOfRegions) \
    X(perfmon_getNumberOfThreads) X(perfmon_getThreadsOfRegion) X(perfmon_init_maps) X(perfmon_readCounters) \
    X(perfmon_readCountersCpu) X(perfmon_readGroupCounters) X(perfmon_readGroupThreadCounters) \
    X(perfmon_readMarkerFile) X(perfmon_returnGroups) X(perfmon_setVerbosity) X(perfmon_setupCounters) \
    X(perfmon_startCounters) X(perfmon_stopCounters) X(perfmon_switchActiveGroup) X(power_finalize) X(power_init) \
    X(power_limitGet) X(power_limitSet) X(power_limitState) X(power_read) X(power_start) X(power_stop) \
    X(power_tread) X(print_supportedCPUs) X(rocmon_addEventSet) X(rocmon_destroyMarkerResults) X(rocmon_finalize) \
    X(rocmon_freeEventsOfGpu) X(rocmon_getCountOfRegion) X(rocmon_getEventsOfGpu) X(rocmon_getEventsOfRegion) \
    X(rocmon_getGpulistOfRegion) X(rocmon_getGpusOfRegion) X(rocmon_getGroupOfRegion) X(rocmon_getGroups) \
    X(rocmon_getIdOfActiveGroup) X(rocmon_getMetricsOfRegion) X(rocmon_getNumberOfEvents) X(rocmon_getNumberOfGPUs) \
    X(rocmon_getNumberOfGroups) X(rocmon_getNumberOfMetrics) X(rocmon_getNumberOfRegions) X(rocmon_init) \
    X(rocmon_markerClose) X(rocmon_markerInit) X(rocmon_markerNextGroup) X(rocmon_markerRegisterRegion) \
    X(rocmon_markerResetRegion) X(rocmon_markerStartRegion) X(rocmon_markerStopRegion) X(rocmon_markerWriteFile) \
    X(rocmon_readCounters) X(rocmon_readMarkerFile) X(rocmon_returnGroups) X(rocmon_setVerbosity) \
    X(rocmon_setupCounters) X(rocmon_startCounters) X(rocmon_stopCounters) X(rocmon_switchActiveGroup) \
    X(sockstr_to_socklist) X(thermal_init) X(thermal_read) X(thermal_tread) X(timer_finalize) X(timer_init) \
    X(timer_reset) X(timer_start) X(timer_stop) X(topology_cuda_finalize) X(topology_cuda_init) X(topology_finalize) \
    X(topology_gpu_finalize) X(topology_gpu_init) X(topology_init) X(topology_rocm_finalize) X(topology_rocm_init)

#define RETURN_TEXT_OR_UNSIGNED(X) \
    X(cpuFeatures_name) X(freq_getAvailFreq) X(freq_getAvailGovs) X(freq_getConfCpuClockMax) \
    X(freq_getConfCpuClockMin) X(freq_getCpuClockBase) X(freq_getCpuClockCurrent) X(freq_getCpuClockMax) \
    X(freq_getCpuClockMin) X(freq_getGovernor) X(freq_getUncoreFreqCur) X(freq_getUncoreFreqMax) \
    X(freq_getUncoreFreqMin) X(freq_setCpuClockMax) X(freq_setCpuClockMin) X(likwid_device_type_name) \
    X(likwid_getNvidiaSupport) X(likwid_getRocmSupport) X(likwid_getSysFeaturesSupport) X(nvmon_getCounterName) \
    X(nvmon_getEventName) X(nvmon_getGroupInfoLong) X(nvmon_getGroupInfoShort) X(nvmon_getGroupName) \
    X(nvmon_getMetricName) X(nvmon_getTagOfRegion) X(perfgroup_getEventStr) X(perfgroup_getGroupName) \
    X(perfgroup_getLongInfo) X(perfgroup_getShortInfo) X(perfmon_getGroupInfoLong) X(perfmon_getGroupInfoShort) \
    X(perfmon_getMetricName) X(perfmon_getTagOfRegion) X(rocmon_getCounterName) X(rocmon_getEventName) \
    X(rocmon_getGroupInfoLong) X(rocmon_getGroupInfoShort) X(rocmon_getGroupName) X(rocmon_getMetricName) \
    X(rocmon_getTagOfRegion) X(timer_getBaseline) X(timer_getCpuClock) X(timer_getCpuClockCurrent) \
    X(timer_getCycleClock) X(timer_printCycles)

#define RETURN_DOUBLE(X) \
    X(nvmon_getLastMetric) X(nvmon_getLastResult) X(nvmon_getLastTimeOfGroup) X(nvmon_getMetric) \
    X(nvmon_getMetricOfRegionGpu) X(nvmon_getResult) X(nvmon_getResultOfRegionGpu) X(nvmon_getTimeOfGroup) \
    X(nvmon_getTimeOfRegion) X(nvmon_getTimeToLastReadOfGroup) X(perfmon_getLastMetric) X(perfmon_getLastResult) \
    X(perfmon_getLastTimeOfGroup) X(perfmon_getMetric) X(perfmon_getMetricOfRegionThread) X(perfmon_getResult) \
    X(perfmon_getResultOfRegionThread) X(perfmon_getTimeOfGroup) X(perfmon_getTimeOfRegion) X(power_getEnergyUnit) \
    X(power_printEnergy) X(rocmon_getLastResult) X(rocmon_getLastTimeOfGroup) X(rocmon_getMetricOfRegionGpu) \
    X(rocmon_getResult) X(rocmon_getResultOfRegionGpu) X(rocmon_getTimeOfGroup) X(rocmon_getTimeOfRegion) \
    X(rocmon_getTimeToLastReadOfGroup) X(timer_print)

#define RETURN_STRUCTURE(X) \
    X(get_affinityDomains) X(get_configuration) X(get_cpuInfo) X(get_cpuTopology) X(get_cudaTopology) \
    X(get_gpuTopology) X(get_numaTopology) X(get_powerInfo) X(get_rocmTopology)
