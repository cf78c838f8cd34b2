# An ordinary project: HIP as a CMake language, the real headers, a static library and a program.
cmake_minimum_required(VERSION 3.21)
project(saxpy CXX HIP)

add_library(saxpy STATIC saxpy.hip)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE saxpy)
