# Builds the core, the C library `viscull::viscull`, and their tests. None of them needs Python.
# Under pip it builds the core and the Python module.
cmake_minimum_required(VERSION 3.22)
# std::atomic::wait needs this.
if(NOT DEFINED ENV{MACOSX_DEPLOYMENT_TARGET})
  set(CMAKE_OSX_DEPLOYMENT_TARGET 11.0 CACHE STRING "")
endif()
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug turns the assertions on")
endif()
file(STRINGS src/viscull/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(viscull VERSION ${version} LANGUAGES CXX)

set(with_python OFF)
set(with_c ON)
set(with_tests ${PROJECT_IS_TOP_LEVEL})
if(SKBUILD)
  set(with_python ON)
  set(with_c OFF)
  set(with_tests OFF)
endif()
option(VISCULL_PYTHON "Build the Python module" ${with_python})
option(VISCULL_C "Build the C library" ${with_c})
option(VISCULL_TESTS "Build the tests of the core and of the C library" ${with_tests})
set(VISCULL_INSTRUCTION_SETS "" CACHE STRING "Those to build, the best last, in place of all that the target has")
set(VISCULL_SANITIZE "" CACHE STRING "A list for GCC's -fsanitize")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Most of the time of a build goes to parsing headers, so sources are compiled in batches.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
endif()

if(MSVC)
  add_compile_options(/utf-8 /bigobj $<$<CXX_COMPILER_ID:MSVC>:/Zc:preprocessor>)
else()
  add_compile_options(-Wall -fno-math-errno)
  set_source_files_properties(cpp/camera/camera.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
endif()
if(MINGW)
  # So that nothing of the compiler's has to be shipped beside what is built.
  add_link_options(-static)
elseif(EMSCRIPTEN)
  add_compile_options(-msimd128 -fwasm-exceptions)
endif()

if(VISCULL_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)
include(cmake/instruction_sets.cmake)

# Every folder of cpp/ is part of the core, apart from the bindings and the tests.
file(GLOB core_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} cpp/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "^cpp/(c|python|tests)/")
set(kernel_sources ${core_sources})
list(FILTER core_sources EXCLUDE REGEX "/kernels.cpp$")
list(FILTER kernel_sources INCLUDE REGEX "/kernels.cpp$")

if(VISCULL_SANITIZE)
  add_compile_options(-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=${VISCULL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${VISCULL_SANITIZE})
  # With all their vectors inlined, the kernels would otherwise take ten times as long to compile.
  set(kernel_flags -fno-sanitize=null,alignment,object-size,vptr,pointer-overflow
    -fno-sanitize-address-use-after-scope --param=asan-instrumentation-with-call-threshold=0)
endif()

add_library(viscull_core STATIC ${core_sources})
add_library(viscull::core ALIAS viscull_core)
target_compile_features(viscull_core PUBLIC cxx_std_20)
target_link_libraries(viscull_core PUBLIC viscull_headers Threads::Threads)
use_portable_vectors(viscull_core)
add_for_each_instruction_set(viscull_core ${kernel_sources})

if(VISCULL_C)
  include(cmake/c_library.cmake)
endif()

if(VISCULL_PYTHON)
  # The core is a library of its own because nanobind optimizes its modules for size.
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/python/*.cpp)
  nanobind_add_module(_core STABLE_ABI ${binding_sources})
  target_link_libraries(_core PRIVATE viscull::core)
  install(TARGETS _core LIBRARY DESTINATION viscull)
endif()

if(VISCULL_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
