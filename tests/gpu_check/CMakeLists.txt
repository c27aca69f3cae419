# Loaded into Python, so that the meter and torch.cuda.memory_stats read one and the same allocator.
add_library(headroom-meter-probe MODULE meter_probe.cpp)
target_link_libraries(headroom-meter-probe PRIVATE headroom_engine)
