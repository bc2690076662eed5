# The programs that scripts/bench runs. The two controllers use the public API alone.
foreach(name widget workload)
  add_executable(bench_${name} ${name}.c)
  target_compile_definitions(bench_${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(bench_${name} PRIVATE shardfleet_static)
endforeach()

add_executable(bench_placement placement.c)
target_link_libraries(bench_placement PRIVATE shardfleet_static shardfleet_internal)

add_executable(bench_balancer balancer.c ../unit/balance/model.c)
target_link_libraries(bench_balancer PRIVATE shardfleet_program)

pkg_check_modules(BENCH_OPENSSL REQUIRED IMPORTED_TARGET libssl)
add_executable(bench_admit admit.c)
target_compile_definitions(bench_admit PRIVATE _GNU_SOURCE)
target_link_libraries(bench_admit PRIVATE PkgConfig::BENCH_OPENSSL)

add_executable(bench_day day.c ../support/pool_model.c)
target_include_directories(bench_day PRIVATE ..)
target_link_libraries(bench_day PRIVATE shardfleet_program)
