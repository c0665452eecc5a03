# After a build, the target `nuget` makes the package in build/nuget. It needs the .NET SDK, 8 or later.
find_program(TENON_DOTNET dotnet HINTS ${TENON_DEPENDENCIES}/dotnet/lib/dotnet)

add_executable(csharp_records write_records.cpp)
target_include_directories(csharp_records PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(csharp_records PRIVATE -O0)
target_link_libraries(csharp_records PRIVATE tenon)

if(TENON_DOTNET)
  set(folder ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_target(nuget
    COMMAND csharp_records > ${folder}/Records.g.cs
    COMMAND ${TENON_DOTNET} pack ${CMAKE_CURRENT_SOURCE_DIR}/Tenon --disable-build-servers
      --artifacts-path ${folder}/artifacts --output ${PROJECT_BINARY_DIR}/nuget -p:Version=${PROJECT_VERSION}
      -p:TenonRecords=${folder}/Records.g.cs -p:TenonLibraries=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    VERBATIM)
endif()
