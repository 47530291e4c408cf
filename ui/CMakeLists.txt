find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets PrintSupport)
find_package(QCustomPlotQt6 REQUIRED)

add_library(layerlane_ui STATIC
    banner.cpp budget_bar.cpp card_list.cpp document.cpp engine_client.cpp inspector.cpp lane_board.cpp
    lane_view.cpp layer_plot.cpp machine_dialog.cpp main_window.cpp map_dialogs.cpp module_drag.cpp module_tree.cpp
    module_tree_model.cpp placement_menu.cpp plan_menu.cpp plot_row.cpp run_panel.cpp size_dialog.cpp start_page.cpp
    theme.cpp workbench.cpp workspace.cpp)
set_target_properties(layerlane_ui PROPERTIES AUTOMOC ON UNITY_BUILD_BATCH_SIZE 13)
target_compile_definitions(layerlane_ui PUBLIC QCUSTOMPLOT_USE_LIBRARY)
target_link_libraries(layerlane_ui PUBLIC layerlane_protocol Qt6::Widgets QCustomPlotQt6::QCustomPlotQt6)
