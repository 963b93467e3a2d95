roller_test(tools roller_reference roller_lib)

function(has_numpy usable python)
    execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE status ERROR_QUIET)
    if(status)
        set(${usable} FALSE PARENT_SCOPE)
    endif()
endfunction()
find_program(ROLLER_PYTHON_WITH_NUMPY python3 VALIDATOR has_numpy REQUIRED)
add_test(NAME command_line COMMAND ${ROLLER_PYTHON_WITH_NUMPY} ${CMAKE_CURRENT_SOURCE_DIR}/command_line.py
                                   $<TARGET_FILE:roller_command> $<TARGET_FILE_DIR:stand_in_7>)
