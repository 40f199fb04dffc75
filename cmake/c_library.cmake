# The C library `viscull::viscull`, and its package for find_package(viscull).

# A shared library brings the C++ runtime with it, so it is the easier one for a C program.
if(NOT DEFINED BUILD_SHARED_LIBS AND NOT EMSCRIPTEN)
  set(BUILD_SHARED_LIBS ON)
endif()

include(GNUInstallDirs)
file(GLOB c_sources CONFIGURE_DEPENDS cpp/c/*.cpp)
add_library(viscull ${c_sources})
add_library(viscull::viscull ALIAS viscull)
target_include_directories(viscull PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(viscull PRIVATE VISCULL_VERSION="${PROJECT_VERSION}")
set_target_properties(viscull PROPERTIES DEFINE_SYMBOL VISCULL_EXPORTS VERSION ${PROJECT_VERSION} SOVERSION 0)

if(BUILD_SHARED_LIBS)
  target_link_libraries(viscull PRIVATE viscull::core)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # The standard library's templates would be exported too. And a culler's threads end just after
    # it does, so their code must outlive a dlclose.
    file(CONFIGURE OUTPUT exports.map CONTENT "{ global: viscull_*; local: *; };")
    target_link_options(viscull PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map LINKER:-z,nodelete)
  endif()
else()
  # One archive holds everything, so that the core is not installed.
  target_sources(viscull PRIVATE $<TARGET_OBJECTS:viscull_core>)
  foreach(name IN LISTS instruction_sets)
    target_sources(viscull PRIVATE $<TARGET_OBJECTS:viscull_core_${name}>)
  endforeach()
  add_dependencies(viscull viscull_core)
  target_compile_definitions(viscull PUBLIC VISCULL_STATIC)
  target_link_libraries(viscull PRIVATE $<BUILD_INTERFACE:viscull_headers> Threads::Threads)
  # A parent project that has not enabled C++ links as C, which leaves out the C++ runtime.
  foreach(library IN LISTS CMAKE_CXX_IMPLICIT_LINK_LIBRARIES)
    target_link_libraries(viscull INTERFACE $<BUILD_INTERFACE:$<$<LINK_LANGUAGE:C>:${library}>>)
  endforeach()
  if(EMSCRIPTEN)
    target_link_options(viscull INTERFACE -fwasm-exceptions)
  endif()
endif()

if(NOT SKBUILD)
  include(CMakePackageConfigHelpers)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/viscull)
  configure_file(cmake/viscull-config.cmake.in viscull-config.cmake @ONLY)
  write_basic_package_version_file(viscull-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(TARGETS viscull EXPORT viscull-targets)
  install(EXPORT viscull-targets NAMESPACE viscull:: DESTINATION ${package_folder})
  install(FILES ${PROJECT_BINARY_DIR}/viscull-config.cmake ${PROJECT_BINARY_DIR}/viscull-config-version.cmake
    DESTINATION ${package_folder})
  install(FILES include/viscull.h TYPE INCLUDE)
  install(FILES LICENSE NOTICE TYPE DOC)
endif()
