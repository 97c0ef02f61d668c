cmake_minimum_required(VERSION 3.20)
project(bagwood LANGUAGES CXX)

if(MSVC)
  message(FATAL_ERROR "bagwood needs the vector extensions of GCC or Clang. On Windows, use WSL.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(BAGWOOD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/core/*.cpp)

# Each instruction set gets a whole module of its own, so that the linker cannot
# slip an AVX2 copy of some inline function into the baseline.
function(add_kernel name)
  nanobind_add_module(${name} NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN bagwood${name} ${sources})
  # All files compile as one unit: headers are read once, and calls between files can be inlined.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${name} PRIVATE src/core)
  target_compile_definitions(${name} PRIVATE BAGWOOD_MODULE=${name})
  # Fused multiply-add rounds differently, and every machine must give the same bits.
  # Packing a struct's fields into vectors stalls on the ones just written.
  set(flags -ffp-contract=off -fno-tree-slp-vectorize -Wall -Wextra -Wno-psabi ${ARGN})
  target_compile_options(${name} PRIVATE ${flags})
  # GCC builds sooner if it collects its garbage less often, and makes fewer copies of code.
  target_compile_options(${name} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1000000;-fno-split-paths;-fno-ipa-cp-clone>")
  if(BAGWOOD_SANITIZE)
    target_compile_options(${name} PRIVATE -O1 -g1 -fsanitize=${BAGWOOD_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${name} PRIVATE -fsanitize=${BAGWOOD_SANITIZE})
  endif()
  target_link_libraries(${name} PRIVATE Threads::Threads)
  install(TARGETS ${name} LIBRARY DESTINATION bagwood)
endfunction()

add_kernel(_core)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(nanobind-static PRIVATE -O1)  # it only unpacks arguments
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernel(_core_avx2 -mavx2 -mbmi -mbmi2)
endif()
