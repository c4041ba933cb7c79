# find_package(probekit) gives two targets:
#   probekit::headers    probes, spans and HTTP requests; nothing is linked
#   probekit::probekit   those, and libprobekit for providers made at run time
get_filename_component(_probekit_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET probekit::headers)
  add_library(probekit::headers INTERFACE IMPORTED)
  set_target_properties(probekit::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_probekit_prefix}/include")

  add_library(probekit::probekit SHARED IMPORTED)
  set_target_properties(probekit::probekit PROPERTIES
    IMPORTED_LOCATION "${_probekit_prefix}/lib/libprobekit.so.0"
    INTERFACE_LINK_LIBRARIES probekit::headers)
endif()

unset(_probekit_prefix)
