layerlane_library(plan
    SOURCES adapter_summary.cpp alignment.cpp cards.cpp device_map.cpp fit.cpp gpu_reservation.cpp gpu_presets.cpp
            job_files.cpp lane.cpp layout.cpp machine.cpp machine_description.cpp model_summary.cpp module_cost.cpp
            outline.cpp outline_json.cpp plan.cpp planner.cpp precision.cpp precision_rules.cpp prediction.cpp
            project.cpp project_update.cpp python_literal.cpp rates.cpp routing.cpp staging.cpp stored_form.cpp
            task.cpp working_memory.cpp workload.cpp typed_budgets.cpp exchange/map_reading.cpp
            exchange/renamed_map.cpp exchange/transformers_names.cpp exports/export.cpp exports/llama_cpp.cpp
            exports/peft_export.cpp exports/python_source.cpp exports/transformers_map.cpp inferred/config_hints.cpp
            inferred/inferred_model.cpp inferred/name_tree.cpp planners/accelerate_planner.cpp planners/fastest.cpp
            planners/lane_filler.cpp planners/units.cpp recorded/recorded_demands.cpp recorded/size_expression.cpp
            fused_outline.cpp fused_plan.cpp
    PUBLIC layerlane_checkpoint)
