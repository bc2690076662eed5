# find_package(shardfleet) defines shardfleet::shardfleet, the shared library.
# find_package(shardfleet COMPONENTS static) adds shardfleet::static.
include(${CMAKE_CURRENT_LIST_DIR}/shardfleet-shared.cmake)

foreach(shardfleet_component IN LISTS shardfleet_FIND_COMPONENTS)
  if(shardfleet_component STREQUAL "static")
    include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
    include(${CMAKE_CURRENT_LIST_DIR}/shardfleet-static.cmake)
  else()
    set(shardfleet_FOUND FALSE)
    set(shardfleet_NOT_FOUND_MESSAGE
        "there is no component ${shardfleet_component}; the only one is static")
  endif()
endforeach()
