# The core's unit tests, and the C library's.

if(EMSCRIPTEN)
  # See web/scripts/build.mjs for why it links at -O1.
  add_link_options(-O1 -fwasm-exceptions -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sNODERAWFS)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS cpp/tests/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "/lanes_test.cpp$")
add_executable(viscull_tests ${test_sources})
target_link_libraries(viscull_tests PRIVATE viscull::core)
add_for_each_instruction_set(viscull_tests cpp/tests/lanes_test.cpp)
add_test(NAME core COMMAND viscull_tests)

if(VISCULL_C)
  enable_language(C)
  set(c_tests answers bad_input)
  if(CMAKE_USE_PTHREADS_INIT AND NOT EMSCRIPTEN)
    list(APPEND c_tests threads)
  endif()
  # These replace glibc's allocator, as the sanitizers do.
  check_cxx_symbol_exists(__GLIBC__ cstdlib VISCULL_HAS_GLIBC)
  if(VISCULL_HAS_GLIBC AND NOT VISCULL_SANITIZE)
    list(APPEND c_tests out_of_memory)
    if(BUILD_SHARED_LIBS)
      add_executable(viscull_loaded cpp/tests/c/loaded.c)
      target_include_directories(viscull_loaded PRIVATE include)
      target_link_libraries(viscull_loaded PRIVATE ${CMAKE_DL_LIBS})
      add_test(NAME c_loaded COMMAND viscull_loaded $<TARGET_FILE:viscull>)
    endif()
  endif()

  # `replay` is no test by itself: tests/bindings gives it scenes, and checks its answers.
  foreach(name ${c_tests} replay)
    add_executable(viscull_${name} cpp/tests/c/${name}.c)
    set_target_properties(viscull_${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
    target_compile_options(viscull_${name} PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-Wextra -Wpedantic>)
    target_link_libraries(viscull_${name} PRIVATE viscull::viscull Threads::Threads)
  endforeach()
  foreach(name IN LISTS c_tests)
    add_test(NAME c_${name} COMMAND viscull_${name})
  endforeach()
endif()
