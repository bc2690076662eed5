cmake_minimum_required(VERSION 3.21)
project(shardfleet VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Run a Kubernetes controller as a fleet of shards")

option(SHARDFLEET_TESTS "Build the tests (needs Criterion)" OFF)
option(SHARDFLEET_BENCH "Build the benchmarks' programs" OFF)
option(SHARDFLEET_FUZZ "Build the fuzzers (needs clang)" OFF)
option(SHARDFLEET_WERROR "Treat warnings as errors" OFF)
set(SHARDFLEET_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Compiler.cmake)

# The library: base, kube, controller, testing and shard, compiled once for both its forms.
shardfleet_sources(library_sources src/base src/kube src/controller src/testing shard)
add_library(shardfleet_objects OBJECT ${library_sources})
target_link_libraries(shardfleet_objects PRIVATE shardfleet_internal)

add_library(shardfleet_static STATIC $<TARGET_OBJECTS:shardfleet_objects>)
add_library(shardfleet_shared SHARED $<TARGET_OBJECTS:shardfleet_objects>)
foreach(library shardfleet_static shardfleet_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME shardfleet)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} PUBLIC c_std_11)
  target_link_libraries(${library} PRIVATE ${SHARDFLEET_LIBRARY_DEPENDENCIES})
endforeach()
set_target_properties(shardfleet_static PROPERTIES EXPORT_NAME static)
set_target_properties(shardfleet_shared PROPERTIES EXPORT_NAME shardfleet
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT SHARDFLEET_SANITIZE)
  target_link_options(shardfleet_shared PRIVATE LINKER:--no-undefined)
endif()
add_library(shardfleet::static ALIAS shardfleet_static)

# A project that fetches this one wants the library alone, optimised unless it says how to build.
# Its programs must start wherever they are installed, so by default the library goes inside them.
if(NOT PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
    target_compile_options(shardfleet_objects PRIVATE $<$<CONFIG:>:-O2>)
  endif()
  if(BUILD_SHARED_LIBS)
    add_library(shardfleet::shardfleet ALIAS shardfleet_shared)
    install(TARGETS shardfleet_shared LIBRARY NAMELINK_SKIP)
  else()
    add_library(shardfleet::shardfleet ALIAS shardfleet_static)
  endif()
  return()
endif()
add_library(shardfleet::shardfleet ALIAS shardfleet_shared)

# The program. All of it but main() is an archive, so that tests can link its parts.
shardfleet_sources(program_sources src/hook src/workspace webhook cli)
list(FILTER program_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(shardfleet_program STATIC ${program_sources})
target_link_libraries(shardfleet_program PUBLIC shardfleet_static shardfleet_internal)

add_executable(shardfleet cli/main.c)
target_link_libraries(shardfleet PRIVATE shardfleet_program)

include(cmake/Install.cmake)

add_custom_target(format COMMAND ${PROJECT_SOURCE_DIR}/scripts/lint --fix USES_TERMINAL)
add_custom_target(lint COMMAND ${PROJECT_SOURCE_DIR}/scripts/lint USES_TERMINAL)

if(SHARDFLEET_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(SHARDFLEET_BENCH)
  add_subdirectory(tests/bench)
endif()
if(SHARDFLEET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
