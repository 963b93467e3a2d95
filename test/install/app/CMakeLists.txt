# A user's project. With ROLLER_URL it fetches roller's sources, and otherwise it finds an installed roller.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

if(ROLLER_URL)
    include(FetchContent)
    FetchContent_Declare(roller GIT_REPOSITORY ${ROLLER_URL} GIT_TAG ${ROLLER_COMMIT})
    FetchContent_MakeAvailable(roller)
else()
    find_package(roller 0.1 REQUIRED)
endif()

add_executable(app app.cpp)
target_link_libraries(app PRIVATE roller::roller)
