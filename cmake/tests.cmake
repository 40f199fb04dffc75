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
  # `replay` is no test by itself: tests/bindings gives it scenes, and checks its answers.
  foreach(name answers bad_input replay)
    add_executable(viscull_${name} cpp/tests/c/${name}.c)
    set_target_properties(viscull_${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
    target_compile_options(viscull_${name} PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-Wextra -Wpedantic>)
    target_link_libraries(viscull_${name} PRIVATE viscull::viscull)
  endforeach()
  add_test(NAME c_answers COMMAND viscull_answers)
  add_test(NAME c_bad_input COMMAND viscull_bad_input)
endif()
