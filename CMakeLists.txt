cmake_minimum_required(VERSION 3.20)
project(bagwood LANGUAGES CXX)

if(MSVC)
  message(FATAL_ERROR "MSVC lacks the vector extensions that bagwood needs. Unset CXX, and pip fetches Clang.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# All files compile as one unit: headers are read once, and calls between files can be inlined.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(BAGWOOD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

# A wheel for several Pythons uses the stable ABI. From 3.12 on, all of nanobind can keep to it. To
# serve 3.11 too, the part that cannot is imported from the package nanobind-backend.
if(SKBUILD_SABI_VERSION VERSION_EQUAL 3.11)
  set(abi BACKEND_MODULE nanobind_backend)
elseif(SKBUILD_SABI_VERSION)
  set(abi STABLE_ABI)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/core/*.cpp)

# Each instruction set gets a whole module of its own, so that the linker cannot
# slip an AVX2 copy of some inline function into the baseline.
function(add_kernel name)
  nanobind_add_module(${name} ${abi} NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN bagwood${name} ${sources})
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
if(TARGET nanobind-static)
  target_compile_options(nanobind-static PRIVATE -O1)  # it only unpacks arguments
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernel(_core_avx2 -mavx2 -mbmi -mbmi2)
endif()
