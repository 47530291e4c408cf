# Run by CPack once the files are in place.
if(NOT CPACK_GENERATOR STREQUAL DEB)
    execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/bundle_libraries.sh ${CPACK_TEMPORARY_DIRECTORY}
        COMMAND_ERROR_IS_FATAL ANY)
endif()
