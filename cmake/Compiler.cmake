set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Assertions guard the protocol's invariants, so release builds keep them.
add_compile_options(-UNDEBUG -fno-semantic-interposition
  -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers -Wno-format-nonliteral)
if(SHARDFLEET_WERROR)
  add_compile_options(-Werror)
endif()
if(SHARDFLEET_SANITIZE)
  add_compile_options(-fsanitize=${SHARDFLEET_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHARDFLEET_SANITIZE})
endif()
if(SHARDFLEET_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# What code inside the project compiles with. Includes read "base/log.h" or "shard/ring/ring.h".
add_library(shardfleet_internal INTERFACE)
target_include_directories(shardfleet_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}
  ${SHARDFLEET_UTHASH_DIR})
target_compile_definitions(shardfleet_internal INTERFACE
  _GNU_SOURCE SHARDFLEET_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardfleet_internal INTERFACE ${SHARDFLEET_LIBRARY_DEPENDENCIES})

# Sets `out` to the C files below the given directories.
function(shardfleet_sources out)
  list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${out} ${files} PARENT_SCOPE)
endfunction()
