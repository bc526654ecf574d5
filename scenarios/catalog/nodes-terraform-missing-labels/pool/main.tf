terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

provider "azurerm" {
  features {}
}

# relapse sets these two.
variable "relapse_cluster_id" { type = string }
variable "relapse_tags" { type = map(string) }

variable "nodes" { type = number }

variable "vm_size" {
  type    = string
  default = "Standard_D2ds_v5"
}

variable "labels" {
  type    = map(string)
  default = null
}

variable "taints" {
  type    = list(string)
  default = null
}

resource "azurerm_kubernetes_cluster_node_pool" "workload" {
  name                  = "workloadpool"
  kubernetes_cluster_id = var.relapse_cluster_id
  vm_size               = var.vm_size
  node_count            = var.nodes
  node_labels           = var.labels
  node_taints           = var.taints
  tags                  = var.relapse_tags

  # AKS's default. Without it, each plan wants to remove it.
  upgrade_settings {
    max_surge = "10%"
  }
}
