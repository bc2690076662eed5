pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

shardfleet_sources(support_sources support)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC shardfleet_program)

# Each file in programs/ is a program that end-to-end tests start.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
endforeach()

# Each directory in unit/ and e2e/ is one Criterion runner: unit/kube becomes unit_kube.
file(GLOB suites CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     unit/* e2e/*)
foreach(suite ${suites})
  shardfleet_sources(sources ${suite})
  string(REPLACE "/" "_" name ${suite})
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(${name} PRIVATE test_support PkgConfig::CRITERION)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
