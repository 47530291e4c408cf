find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets PrintSupport Svg)
if(WIN32)
    # vcpkg's build comes with no CMake package.
    find_library(LAYERLANE_QCUSTOMPLOT_LIBRARY qcustomplot2 REQUIRED)
    find_path(LAYERLANE_QCUSTOMPLOT_FOLDER qcustomplot.h REQUIRED)
    add_library(QCustomPlotQt6::QCustomPlotQt6 INTERFACE IMPORTED GLOBAL)
    target_include_directories(QCustomPlotQt6::QCustomPlotQt6 INTERFACE ${LAYERLANE_QCUSTOMPLOT_FOLDER})
    target_link_libraries(QCustomPlotQt6::QCustomPlotQt6 INTERFACE ${LAYERLANE_QCUSTOMPLOT_LIBRARY} Qt6::PrintSupport)
else()
    find_package(QCustomPlotQt6 REQUIRED)
endif()
# Its CMake package names its target differently from one release to the next.
find_library(LAYERLANE_MD4C_LIBRARY md4c REQUIRED)
find_path(LAYERLANE_MD4C_FOLDER md4c.h REQUIRED)

add_library(layerlane_ui STATIC
    endpoint_bar.cpp file_menu.cpp machine_menu.cpp main_window.cpp plan_menu.cpp run_menu.cpp selection_menu.cpp
    start_page.cpp status_line.cpp view_menu.cpp workspace.cpp
    advice/advice_grid.cpp advice/advice_page.cpp advice/machine_box.cpp advice/model_shelf.cpp
    common/banner.cpp common/icons.cpp common/theme.cpp
    conversation/composer.cpp conversation/context_notice.cpp conversation/conversation_panel.cpp
    conversation/exchange_view.cpp conversation/markdown.cpp conversation/markdown_view.cpp
    conversation/transcript.cpp
    dialogs/adapter_dialog.cpp dialogs/draft_dialog.cpp dialogs/folder_field.cpp dialogs/gpu_check_dialog.cpp
    dialogs/machine_dialog.cpp dialogs/map_dialogs.cpp dialogs/other_computers_field.cpp
    dialogs/remote_path_dialog.cpp dialogs/run_settings.cpp
    dialogs/save_model_dialog.cpp dialogs/sampling_dialog.cpp dialogs/size_dialog.cpp dialogs/ssh_dialogs.cpp
    lanes/budget_bar.cpp lanes/cache_view.cpp lanes/card_delegate.cpp lanes/card_list.cpp lanes/lane_board.cpp
    lanes/lane_view.cpp lanes/missing_gpu_view.cpp
    panels/compare_panel.cpp panels/inspector.cpp panels/problems_panel.cpp panels/run_panel.cpp
    panels/sample_editor.cpp panels/speedups_panel.cpp
    placing/module_drag.cpp placing/placement_menu.cpp
    plots/expert_plot.cpp plots/layer_panel.cpp plots/layer_plot.cpp plots/legend.cpp plots/memory_plot.cpp
    plots/plot.cpp plots/plot_panel.cpp plots/quality_panel.cpp plots/time_panel.cpp plots/timeline_plot.cpp
    plots/tradeoff_plot.cpp
    state/advisor.cpp state/conversation_log.cpp state/document.cpp state/edits.cpp state/engine_client.cpp
    state/engines.cpp state/progress_words.cpp state/recovery.cpp state/reopening.cpp state/run_log.cpp
    state/surveyor.cpp state/workbench.cpp
    tree/module_panel.cpp tree/module_tree.cpp tree/module_tree_model.cpp)
set_target_properties(layerlane_ui PROPERTIES AUTOMOC ON UNITY_BUILD_BATCH_SIZE 12)
# Widgets spend their time in Qt and in core, and this builds a third faster.
target_compile_options(layerlane_ui PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
target_compile_definitions(layerlane_ui PUBLIC QCUSTOMPLOT_USE_LIBRARY)
target_include_directories(layerlane_ui SYSTEM PRIVATE ${LAYERLANE_MD4C_FOLDER})
target_link_libraries(layerlane_ui PUBLIC layerlane_report Qt6::Widgets QCustomPlotQt6::QCustomPlotQt6
    PRIVATE Qt6::Svg ${LAYERLANE_MD4C_LIBRARY})
