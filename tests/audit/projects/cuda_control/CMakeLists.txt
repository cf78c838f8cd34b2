cmake_minimum_required(VERSION 3.21)
project(cuda_control CXX CUDA)

add_library(scale SHARED scale.cu)
if(OWN_TARGETS)
    set_target_properties(scale PROPERTIES CUDA_ARCHITECTURES 80-real)
endif()
