# Each NAME_fuzz.c is the libFuzzer target fuzz_NAME, whose first inputs are in seeds/NAME/.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
add_custom_target(fuzzers)
foreach(source ${sources})
  string(REGEX REPLACE "(.*)_fuzz\\.c" "fuzz_\\1" name ${source})
  add_executable(${name} ${source} fuzz.c)
  target_link_libraries(${name} PRIVATE shardfleet_program)
  # An input can name any path, so reads of files go to a stand-in.
  target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=sf_file_read)
  add_dependencies(fuzzers ${name})
endforeach()
