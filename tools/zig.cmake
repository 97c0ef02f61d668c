# A toolchain file for the Clang that comes in the `ziglang` package, with its own linker and C and
# C++ libraries. It compiles for this machine, or for the one that ZIG_TARGET names.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES Python_EXECUTABLE)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import ziglang; print(ziglang.__path__[0])"
  OUTPUT_VARIABLE zig_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_program(ZIG zig PATHS "${zig_folder}" NO_DEFAULT_PATH REQUIRED)

set(CMAKE_CXX_COMPILER "${ZIG}" c++ -mcpu=baseline)  # Zig would use all that this processor has
if(DEFINED ENV{ZIG_TARGET})
  list(APPEND CMAKE_CXX_COMPILER -target $ENV{ZIG_TARGET})
endif()
set(CMAKE_CXX_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
# Zig adds debugging data and frame pointers, and takes -O3 for -O2.
set(CMAKE_CXX_FLAGS_RELEASE "-DNDEBUG -O3 -Xclang -O3 -g0 -fomit-frame-pointer" CACHE STRING "")
set(CMAKE_MODULE_LINKER_FLAGS_INIT -s)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# Zig compiles its C++ library anew for each set of flags that it links with, which takes minutes.
# So CMake's own trials link nothing.
set(CMAKE_CXX_COMPILER_ID_FLAGS_ALWAYS -c)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
