# PREFIX/bin, lib and include find each other by relative paths, so the whole prefix can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS tenon EXPORT Tenon LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/tenon DESTINATION include)
install(PROGRAMS ${TENON_BUNDLED_LIBRARIES} DESTINATION lib)
install(FILES LICENSE NOTICE DESTINATION share/doc/tenon)
install(TARGETS tenon_cli tenon-trtexec RUNTIME DESTINATION bin)
if(TARGET tenon_cuda)
  install(TARGETS tenon_cuda LIBRARY DESTINATION lib)
endif()

install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonConfig.cmake DESTINATION lib/cmake/Tenon)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake DESTINATION lib/cmake/Tenon)
