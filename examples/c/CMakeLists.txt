cmake_minimum_required(VERSION 3.22)
project(street LANGUAGES C)

find_package(viscull REQUIRED)
add_executable(street street.c)
target_link_libraries(street PRIVATE viscull::viscull)
