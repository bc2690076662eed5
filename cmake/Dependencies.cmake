# Every dependency is a system package; scripts/setup installs them.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(SHARDFLEET_DEPS REQUIRED IMPORTED_TARGET
  libcurl libcjson hiredis libmicrohttpd gnutls libcrypto yaml-0.1 libxxhash)

# libev and uthash ship no pkg-config file.
find_library(SHARDFLEET_LIBEV ev REQUIRED)
find_path(SHARDFLEET_UTHASH_DIR uthash.h REQUIRED)

set(SHARDFLEET_LIBRARY_DEPENDENCIES
  PkgConfig::SHARDFLEET_DEPS ${SHARDFLEET_LIBEV} Threads::Threads m)
