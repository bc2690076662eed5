pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

shardfleet_sources(support_sources support)
list(FILTER support_sources EXCLUDE REGEX "/runner\\.c$")
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC shardfleet_program)

add_library(test_runner OBJECT support/runner.c)
target_compile_options(test_runner PUBLIC -Wno-missing-prototypes)
target_link_libraries(test_runner PUBLIC test_support PkgConfig::CRITERION)

# Each file in programs/ is a program that end-to-end tests start.
add_custom_target(programs)
add_dependencies(programs shardfleet)
file(GLOB program_files CONFIGURE_DEPENDS programs/*.c)
foreach(source ${program_files})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(programs ${name})
endforeach()

# Each directory in unit/ and e2e/ is one Criterion runner: unit/kube becomes unit_kube.
# An end-to-end runner gets a new control plane, which its tests share.
set(unit_wrapper "")
set(e2e_wrapper ${PROJECT_SOURCE_DIR}/scripts/control-plane exec --audit)
foreach(kind unit e2e)
  file(GLOB directories CONFIGURE_DEPENDS LIST_DIRECTORIES true
       RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${kind}/*)
  foreach(directory ${directories})
    shardfleet_sources(sources ${directory})
    if(NOT sources)
      continue()
    endif()
    string(REPLACE "/" "_" name ${directory})
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE test_runner)
    if(name STREQUAL e2e_nodes)
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env SHARDFLEET_BINARY_DIR=${PROJECT_BINARY_DIR}
               ${PROJECT_SOURCE_DIR}/scripts/cluster exec $<TARGET_FILE:${name}> --jobs 3)
    elseif(name MATCHES "^e2e_(fleet|controller)$") # whose tests mostly wait for Leases
      add_test(NAME ${name} COMMAND ${e2e_wrapper} $<TARGET_FILE:${name}> --jobs 7)
    else()
      add_test(NAME ${name} COMMAND ${${kind}_wrapper} $<TARGET_FILE:${name}>)
    endif()
    set_tests_properties(${name} PROPERTIES LABELS ${kind} TIMEOUT 1800)
  endforeach()
endforeach()

# The C example's own tests, on the public API alone.
add_executable(unit_example ../examples/c/site_test.c ../examples/c/site.c)
target_compile_options(unit_example PRIVATE -Wno-missing-prototypes)
target_link_libraries(unit_example PRIVATE shardfleet_static PkgConfig::CRITERION)
add_test(NAME unit_example COMMAND unit_example)
set_tests_properties(unit_example PROPERTIES LABELS unit)

# Tests with planted faults, which show that the harness and the sanitizers can fail a run.
add_executable(canary canary/canary.c)
target_link_libraries(canary PRIVATE test_runner)
if(SHARDFLEET_SANITIZE STREQUAL "address,undefined")
  add_test(NAME canary COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/canary/check $<TARGET_FILE:canary>)
endif()

# The probe with parts of the protocol taken out, which shows that the chaos test can fail.
add_executable(reckless_probe programs/probe.c canary/reckless.c)
target_link_libraries(reckless_probe PRIVATE test_support)
target_link_options(reckless_probe PRIVATE
  LINKER:--wrap=sf_runner_is_busy,--wrap=sf_sources_confirm
  LINKER:--wrap=sf_gate_set_kept,--wrap=sf_source_check)
add_dependencies(programs reckless_probe)

# The probe on a libcurl that it cannot use, which Debian has beside the right one.
find_library(CURL_GNUTLS libcurl-gnutls.so.4)
if(CURL_GNUTLS)
  add_executable(probe_on_gnutls programs/probe.c)
  target_link_libraries(probe_on_gnutls PRIVATE ${CURL_GNUTLS} test_support)
  target_link_options(probe_on_gnutls PRIVATE LINKER:--no-as-needed)
  add_dependencies(programs probe_on_gnutls)
endif()
