# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(tepui-example C)

find_package(tepui 0.1 REQUIRED)

add_executable(example example.c)
target_link_libraries(example PRIVATE tepui::tepui)

add_executable(example-static example.c)
target_link_libraries(example-static PRIVATE tepui::static)
