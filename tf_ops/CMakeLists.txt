cmake_minimum_required(VERSION 3.18)
project(pointasnl_ops NONE)

# CMake's own check cannot tell a missing compiler from a broken one, which must stay an error.
# The build backend sets CXX to the compiler that built Python, whether or not this machine has it.
get_filename_component(named_compiler "$ENV{CXX}" PROGRAM PROGRAM_ARGS unused_arguments)
if(NOT EXISTS "${named_compiler}")
  unset(ENV{CXX})
endif()
find_program(compiler_on_path NAMES c++ g++ clang++ NO_CMAKE_SYSTEM_PATH)
if(NOT (compiler_on_path OR CMAKE_CXX_COMPILER OR DEFINED ENV{CXX}))
  message(WARNING "There is no C++ compiler, so pointasnl-tf will run on its portable ops, which are slower.")
  return()
endif()
enable_language(CXX)

option(POINTASNL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(Threads REQUIRED)

# Vectors never cross a library's boundary, and GCC 12 finds "uninitialised" values in its own intrinsics.
add_compile_options(-Wall -Wextra -Wno-psabi -Wno-uninitialized -Wno-maybe-uninitialized -Wno-unknown-warning-option)
add_compile_options(-fno-math-errno -ffp-contract=fast)
if(POINTASNL_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -g1 -DPOINTASNL_SANITIZE)
  add_link_options(${sanitizers})
endif()

file(GLOB sources CONFIGURE_DEPENDS kernels/*.cc bindings/*.cc)
list(FILTER sources EXCLUDE REGEX "loader.cc$")
# A fused multiply-add rounds differently, and neighbours must not depend on the processor.
set_source_files_properties(kernels/cell_neighbors.cc kernels/directions.cc kernels/neighbors.cc kernels/sampling.cc
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

function(add_op_library name sources)
  add_library(${name} MODULE ${sources})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  if(NOT APPLE)
    target_link_options(${name} PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/bindings/exports.map")
  endif()
  install(TARGETS ${name} DESTINATION pointasnl_tf/ops)
endfunction()

add_executable(replay EXCLUDE_FROM_ALL replay/replay.cc)
set_target_properties(replay PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(replay PRIVATE ${CMAKE_DL_LIBS})

# One whole library for each instruction set: linked together, they could swap inline functions.
add_op_library(pointasnl_ops bindings/loader.cc)
add_op_library(pointasnl_ops_baseline "${sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mbmi2)
  add_op_library(pointasnl_ops_avx2 "${sources}" ${avx2})
  add_op_library(pointasnl_ops_avx512 "${sources}" ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
endif()
