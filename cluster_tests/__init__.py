"""Slow tests on Flink and on a stand-in for Dataflow. flink.sh and dataflow.sh run them."""
