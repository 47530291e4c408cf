layerlane_library(engine
    SOURCES engine.cpp pretrained.cpp
            batches/graph_inputs.cpp batches/input_file.cpp batches/run_inputs.cpp batches/run_schedule.cpp
            batches/samples.cpp batches/tensor_spool.cpp
            check/card_stage.cpp check/check.cpp check/job_stages.cpp check/memory_stage.cpp check/recovery_stage.cpp
            check/peer_times.cpp check/seeded_graph.cpp check/seeded_model.cpp check/speed_stage.cpp check/trial.cpp
            cluster/cluster.cpp cluster/model_checksums.cpp cluster/model_copy.cpp
            converse/responder.cpp
            decode/decoding.cpp decode/draft_reader.cpp decode/sampler.cpp decode/speculation.cpp decode/transcript.cpp
            endpoint/endpoint.cpp
            files/adapter.cpp files/adapter_files.cpp files/demo_model.cpp files/hub_refresh.cpp files/model_files.cpp
            files/gguf_choices.cpp files/side_files.cpp
            hosts/host_connection.cpp hosts/hosts.cpp hosts/journey.cpp hosts/orders.cpp
            lend/block_runner.cpp lend/lend.cpp lend/received_files.cpp
            measure/calibration.cpp measure/call_probes.cpp measure/host_profiler.cpp measure/measure_tensor.cpp
            measure/profiler.cpp
            measure/rate_probes.cpp measure/swap_watch.cpp measure/timeline.cpp
            open/architecture.cpp open/attach_draft.cpp open/choose_opener.cpp open/config_opener.cpp
            open/fused_fit.cpp open/fusion.cpp
            open/gguf_opener.cpp open/graph_opener.cpp open/model_contents.cpp open/model_source.cpp
            open/open_model.cpp open/pipeline_opener.cpp open/save_model.cpp open/transformers_opener.cpp
            quality/lossy_twin.cpp quality/measure_losses.cpp quality/sample_reader.cpp
            run/answers.cpp run/cold_start.cpp run/outputs_file.cpp run/run_files.cpp run/run_model.cpp run/verify.cpp
            serve/event_writer.cpp serve/gpu_check.cpp serve/server.cpp
            session/session.cpp session/stage_run.cpp
    PUBLIC layerlane_api layerlane_dispatch layerlane_generation layerlane_models)
add_library(Layerlane::models ALIAS layerlane_engine)
