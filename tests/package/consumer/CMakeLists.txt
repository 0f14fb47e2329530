cmake_minimum_required(VERSION 3.21)
project(consumer ${LANGUAGE})

find_package(kiln ${WANTED} REQUIRED)
add_library(app OBJECT ${SOURCE})
target_link_libraries(app PRIVATE kiln::kiln)

add_executable(app-shared $<TARGET_OBJECTS:app>)
target_link_libraries(app-shared PRIVATE kiln::kiln)
add_executable(app-static $<TARGET_OBJECTS:app>)
target_link_libraries(app-static PRIVATE kiln::static)

install(TARGETS app-shared)
install(IMPORTED_RUNTIME_ARTIFACTS kiln::kiln DESTINATION lib)

if(LANGUAGE STREQUAL "CXX")
  foreach(library c c_static)
    add_executable(older-${library} older.cpp)
    set_target_properties(older-${library} PROPERTIES CXX_STANDARD 11)
    target_link_libraries(older-${library} PRIVATE kiln::${library})
  endforeach()
endif()
