cmake_minimum_required(VERSION 3.13)
project(consumer ${LANGUAGE})

find_package(PAPI 7.0 CONFIG REQUIRED)

add_executable(shared ${SOURCE})
target_link_libraries(shared PAPI::papi PAPI::sde)

add_executable(static ${SOURCE})
target_link_libraries(static PAPI::papi_static PAPI::sde_static)
