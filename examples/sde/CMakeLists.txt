cmake_minimum_required(VERSION 3.13)
project(sde_example C)
find_package(PAPI REQUIRED)

add_library(solver SHARED solver.c)
target_link_libraries(solver PRIVATE PAPI::sde)

add_executable(tool tool.c)
target_link_libraries(tool PRIVATE solver PAPI::papi)

add_executable(static_tool tool.c solver.c)
target_link_libraries(static_tool PRIVATE PAPI::papi_static PAPI::sde_static)
