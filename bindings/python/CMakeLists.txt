# Built by pip, through scikit-build-core. The package's folder is the installation prefix.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_DOMAIN tenon NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE tenon)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/lib")
install(TARGETS _core LIBRARY DESTINATION .)

nanobind_add_stub(python_stub MODULE _core OUTPUT _core.pyi MARKER_FILE py.typed
  PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi ${CMAKE_CURRENT_BINARY_DIR}/py.typed DESTINATION .)

if(TARGET tenon_cuda)
  # Where the `cuda` extra puts NVIDIA's libraries.
  set_property(TARGET tenon_cuda APPEND PROPERTY INSTALL_RPATH
    "$ORIGIN/../../nvidia/cu13/lib" "$ORIGIN/../../nvidia/cudnn/lib")
endif()
