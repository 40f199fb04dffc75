# Finds xsimd, chooses the instruction sets, and compiles sources once for each.
# cpp/simd/dispatch.hpp says how one is chosen at run time.

add_library(viscull_xsimd INTERFACE)
set(VISCULL_XSIMD_INCLUDE "" CACHE PATH "The folder that holds xsimd/xsimd.hpp, if xsimd is not installed")
find_package(xsimd 14 CONFIG QUIET)
if(xsimd_FOUND)
  target_link_libraries(viscull_xsimd INTERFACE xsimd)
elseif(VISCULL_PYTHON AND NOT VISCULL_XSIMD_INCLUDE)
  # Pythran, a build requirement, ships xsimd's headers.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.util import find_spec; print(find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE VISCULL_XSIMD_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
if(VISCULL_XSIMD_INCLUDE)
  target_include_directories(viscull_xsimd SYSTEM INTERFACE "${VISCULL_XSIMD_INCLUDE}")
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__aarch64__ "" VISCULL_IS_ARM)
check_cxx_symbol_exists(__x86_64__ "" VISCULL_IS_X86)
if(VISCULL_INSTRUCTION_SETS)
  set(instruction_sets ${VISCULL_INSTRUCTION_SETS})
elseif(EMSCRIPTEN)
  set(instruction_sets wasm)
elseif(NOT xsimd_FOUND AND NOT VISCULL_XSIMD_INCLUDE)
  message(WARNING "xsimd 14 was not found, so only the scalar back end is built, which is several times slower. "
                  "Install xsimd, or set VISCULL_XSIMD_INCLUDE.")
  set(instruction_sets scalar)
elseif(VISCULL_IS_ARM OR CMAKE_CXX_COMPILER_ARCHITECTURE_ID STREQUAL "ARM64")
  set(instruction_sets neon)
elseif(VISCULL_IS_X86 OR CMAKE_CXX_COMPILER_ARCHITECTURE_ID STREQUAL "x64")
  set(instruction_sets baseline avx2 avx512)
else()
  set(instruction_sets scalar)
endif()
message(STATUS "viscull's instruction sets: ${instruction_sets}")

set(flags_scalar -DVISCULL_SCALAR=1)
if(MSVC)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
  # MSVC's debug builds would ignore __forceinline, which cpp/support/inline.hpp depends on.
  set(kernel_flags $<$<CONFIG:Debug>:/Ob1>)
else()
  set(flags_avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC aligns Windows's stack to only 16 bytes, and yet spills wider vectors with aligned moves
    # (its bug 54412). This option needs binutils 2.38.
    list(APPEND flags_avx2 -Wa,-muse-unaligned-vector-move)
  endif()
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
    # GCC 12 finds fault with its own intrinsics.
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

set(VISCULL_VISITS "")
foreach(name IN LISTS instruction_sets)
  string(APPEND VISCULL_VISITS "visit(${name}, argument) ")
endforeach()
configure_file(cpp/simd/instruction_sets.hpp.in generated/simd/instruction_sets.hpp)

add_library(viscull_headers INTERFACE)
target_include_directories(viscull_headers INTERFACE cpp ${PROJECT_BINARY_DIR}/generated)
# Without this, MSVC's mutex crashes where an older runtime has been loaded first.
target_compile_definitions(viscull_headers INTERFACE $<$<CXX_COMPILER_ID:MSVC>:_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR>)

# For the few users of the vector type that are no kernels, such as the scene's BVH. They get the
# instructions that every CPU of the target has.
function(use_portable_vectors target)
  target_compile_definitions(${target} PRIVATE VISCULL_ISA=portable)
  target_link_libraries(${target} PRIVATE viscull_xsimd)
  if(instruction_sets STREQUAL "scalar")
    target_compile_options(${target} PRIVATE ${flags_scalar})
  endif()
endfunction()

function(add_for_each_instruction_set target)
  foreach(name IN LISTS instruction_sets)
    add_library(${target}_${name} OBJECT ${ARGN})
    target_compile_definitions(${target}_${name} PRIVATE VISCULL_ISA=${name})
    target_compile_options(${target}_${name} PRIVATE ${flags_${name}} ${kernel_flags})
    target_link_libraries(${target}_${name} PRIVATE viscull_headers viscull_xsimd)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${name}>)
  endforeach()
endfunction()
