cmake_minimum_required(VERSION 3.25)
project(totals LANGUAGES CXX)

add_subdirectory(../.. mlx_scatter64)
add_executable(totals totals.cpp)
target_link_libraries(totals PRIVATE mlx_scatter64)
