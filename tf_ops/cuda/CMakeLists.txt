# The stand-alone check, and, given -DPYTHON=<a Python with TensorFlow>, the optional GPU bindings.
cmake_minimum_required(VERSION 3.24)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)  # Newer GPUs compile the last one's PTX.
endif()
project(pointasnl_cuda CXX CUDA)

set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)
find_package(CUDAToolkit REQUIRED)

add_library(kernels OBJECT neighbors.cu sampling.cu)

set(cpu_kernels directions.cc kd_tree.cc memory.cc neighbors.cc sampling.cc threads.cc)
list(TRANSFORM cpu_kernels PREPEND ../kernels/)
set_source_files_properties(${cpu_kernels} PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-Wno-psabi")
add_executable(check check.cu ${cpu_kernels})
target_link_libraries(check PRIVATE kernels Threads::Threads)

if(PYTHON)
  execute_process(
    COMMAND ${PYTHON} -c "import tensorflow as tf; c = tf.sysconfig; print(tf.__version__, c.get_lib(), c.get_include(), \
*(flag for flag in c.get_compile_flags() if not flag.startswith('-I')), sep=';', end='')"
    OUTPUT_VARIABLE flags ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  list(POP_FRONT flags version libraries headers)
  add_library(bindings MODULE bindings.cc)
  set_target_properties(bindings PROPERTIES OUTPUT_NAME pointasnl_cuda_${version} CUDA_RUNTIME_LIBRARY None)
  target_include_directories(bindings SYSTEM PRIVATE ${headers})
  target_compile_options(bindings PRIVATE ${flags} -O1)
  # TensorFlow exports stubs named like CUDA's functions, so the real ones must come first, and stay private.
  target_link_libraries(bindings PRIVATE kernels CUDA::cudart_static ${libraries}/libtensorflow_framework.so.2)
  target_link_options(bindings PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS bindings DESTINATION .)
endif()
