cmake_minimum_required(VERSION 3.21)
project(site-controller LANGUAGES C)

set(SHARDFLEET_GIT_URL "" CACHE STRING "Build shardfleet from this repository")
set(SHARDFLEET_GIT_TAG main CACHE STRING "The commit, tag or branch to build")

if(SHARDFLEET_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(shardfleet GIT_REPOSITORY ${SHARDFLEET_GIT_URL} GIT_TAG ${SHARDFLEET_GIT_TAG})
  FetchContent_MakeAvailable(shardfleet)
else()
  find_package(shardfleet 0.1 REQUIRED)
endif()

add_executable(site-controller site.c)
target_link_libraries(site-controller PRIVATE shardfleet::shardfleet)
