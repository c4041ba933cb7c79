# Three providers, each in a static library, with nothing to generate. After `make install-sdk`:
#
#   cmake -S examples/cmake -B /tmp/shop && cmake --build /tmp/shop
#   probelist /tmp/shop/shop
#   sudo probesnoop '*:*' -- /tmp/shop/shop
cmake_minimum_required(VERSION 3.13)
project(shop C)

find_package(probekit REQUIRED)

add_executable(shop main.c)
foreach(library cart payment refund)
  add_library(${library} STATIC ${library}.c)
  target_link_libraries(${library} PRIVATE probekit::headers)
  target_link_libraries(shop PRIVATE ${library})
endforeach()
