cmake_minimum_required(VERSION 3.18)
project(pointasnl_ops CXX)
