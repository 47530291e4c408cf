layerlane_library(plan
    SOURCES alignment.cpp cards.cpp fused_outline.cpp host_share.cpp layout.cpp plan.cpp precision_rules.cpp
            speedup_edits.cpp stored_form.cpp stored_summary.cpp
            cost/draft_costs.cpp cost/expert_shelves.cpp cost/predicted_pass.cpp cost/residence.cpp
            cost/fit.cpp cost/module_cost.cpp cost/pass.cpp cost/prediction.cpp cost/prompt_route.cpp
            cost/attention_memory.cpp cost/llama_cpp_memory.cpp cost/spread_pass.cpp cost/staging.cpp
            cost/working_memory.cpp
            exchange/device_map.cpp exchange/export_plan.cpp exchange/gguf_plan.cpp exchange/llama_cpp.cpp
            exchange/llama_quantize.cpp
            exchange/map_reading.cpp exchange/peft_export.cpp exchange/python_source.cpp exchange/renamed_map.cpp
            exchange/transformers_map.cpp exchange/transformers_names.cpp
            inferred/config_hints.cpp inferred/gguf_hints.cpp inferred/inferred_decoder.cpp inferred/inferred_model.cpp
            inferred/layer_hints.cpp inferred/name_tree.cpp
            machine/added_host.cpp machine/gpu_presets.cpp machine/gpu_reservation.cpp machine/host.cpp
            machine/lane.cpp machine/machine.cpp
            machine/machine_description.cpp machine/part_presets.cpp machine/rates.cpp machine/typed_budgets.cpp
            machine/typed_machine.cpp
            model/adapter_summary.cpp model/model_summary.cpp model/outline.cpp model/outline_json.cpp
            model/outline_part.cpp
            model/recorded_demands.cpp model/routing.cpp model/sampling_json.cpp model/size_expression.cpp
            model/llama_cpp_layers.cpp model/speedups.cpp model/task.cpp model/workload.cpp
            planners/accelerate_planner.cpp planners/fastest.cpp planners/fused_plan.cpp planners/lane_filler.cpp
            planners/llama_cpp_planner.cpp planners/planner.cpp planners/speedup_choice.cpp planners/spreading.cpp
            planners/units.cpp
            project/conversation.cpp project/job_files.cpp project/project.cpp project/project_update.cpp
            quality/losses.cpp quality/matrix_groups.cpp quality/mix.cpp
    PUBLIC layerlane_checkpoint)
